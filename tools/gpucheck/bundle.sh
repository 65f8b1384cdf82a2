#!/usr/bin/env bash
# Usage: bundle.sh [DIR]. Packs gpu-check, the collector and devicehealth into one archive in DIR (default: dist), and prints its path. Run it
# through make gpu-check, which builds the collector first.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "${1:-$root/dist}"
out=$(cd "${1:-$root/dist}" && pwd)
cd "$root"

collector=bin/otelcol-devicehealth
[[ $(uname -s) == Linux ]] || { echo "The bundle is for Linux, and must be built there." >&2; exit 1; }
[[ -x $collector ]] || { echo "There is no $collector: run make gpu-check." >&2; exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/gpu-check
mkdir "$bundle"

nm -D --undefined-only $collector | awk '$2 ~ /^nvml/ { print "TRACE(" $2 ")" }' >"$work/symbols.h"
[[ -s $work/symbols.h ]] || { echo "$collector cannot load NVML: build it with cgo." >&2; exit 1; }
(
  cd tools/gpucheck/native
  ${CC:-cc} -O1 -Wall -s -shared -fPIC -I "$work" -o "$bundle/nvml-trace.so" trace.c -ldl
  ${CC:-cc} -O1 -Wall -s -o "$bundle/cuda-load" load.c -ldl
)
version=$(scripts/version.sh)
go build -ldflags "-s -w -X main.version=$version" -o "$bundle/gpu-check" ./tools/gpucheck
cp $collector bin/devicehealth "$bundle"
cp docs/gpu-check.md "$bundle/README.md"

archive=$out/gpu-check-$version-linux-$(go env GOARCH).tar.gz
tar -C "$work" --owner=0 --group=0 --mode=go+rX -cf - gpu-check | gzip -1 >"$archive"
glibc=$(nm -D "$bundle"/{gpu-check,devicehealth,otelcol-devicehealth,cuda-load,nvml-trace.so} | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -1)
echo "On a machine with an NVIDIA GPU and glibc ${glibc#GLIBC_} or later, unpack this and run gpu-check/gpu-check:" >&2
echo "$archive"
