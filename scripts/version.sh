#!/usr/bin/env bash
# Prints the version of a build: VERSION if it is set, and otherwise the version in the chart, which is the project's version.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-$(sed -n 's/^version: *//p' deploy/helm/devicehealth/Chart.yaml)}
# Helm needs a semantic version, and an image's tag cannot have the + of one.
number='(0|[1-9][0-9]*)'
part="($number|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
if [[ ! $version =~ ^v?$number\.$number\.$number(-$part(\.$part)*)?$ ]]; then
  echo "The version is '$version': give one such as 1.2.0 or 1.2.0-rc.1, which is valid for packages, the chart and an image's tag." >&2
  exit 1
fi
echo "${version#v}"
