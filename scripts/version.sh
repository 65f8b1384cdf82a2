#!/usr/bin/env bash
# Prints the version of a build: VERSION, or else the nearest tag and the commit.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-}
# Without .git here, git would describe whichever repository holds this directory.
if [[ -z $version && -e .git ]]; then
  version=$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null ||
    git describe --always --dirty --exclude '*' | sed 's/^/0.0.0-g/') || true
fi
version=${version:-0.0.0-unknown}

# It goes into Go source, linker flags and the names of files.
if [[ ! $version =~ ^[0-9A-Za-z][0-9A-Za-z.+_-]*$ ]]; then
  echo "The version is '$version': give VERSION letters, digits and .+_- only, such as 1.2.0." >&2
  exit 1
fi
[[ $version == v[0-9]* ]] && version=${version#v}
echo "$version"
