#!/usr/bin/env bash
# Usage: build.sh OUT WORK. Generates the collector's source in WORK, and builds both executables into OUT for GOOS and GOARCH.
# Run it through make, which puts the Collector builder on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p "$1" "$2"
out=$(cd "$1" && pwd) work=$2
version=$(scripts/version.sh)
suffix=$(go env GOEXE)

# Only NVML needs cgo, and NVML is used only on Linux.
export CGO_ENABLED=0
[[ $(go env GOOS) == linux ]] && CGO_ENABLED=1

env "dist.version=$version" "dist.output_path=$work" builder --config builder-config.yaml --skip-compilation >"$work.log" 2>&1 ||
  { cat "$work.log" >&2; exit 1; }
go build -C "$work" -ldflags '-s -w' -o "$out/otelcol-devicehealth$suffix"
go build -ldflags "-s -w -X main.version=$version" -o "$out/devicehealth$suffix" ./cmd/devicehealth
