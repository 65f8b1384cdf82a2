#!/usr/bin/env bash
# Prints the version of a build: VERSION if it is set, otherwise the nearest tag and the commit.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-}
# Without this check for .git, git would describe a repository in a parent directory.
if [[ -z $version && -e .git ]]; then
  version=$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null ||
    git describe --always --dirty --exclude '*' | sed 's/^/0.0.0-g/') || true
fi
version=${version:-0.0.0-unknown}

# The version is used in Go source, linker flags and file names.
if [[ ! $version =~ ^[0-9A-Za-z][0-9A-Za-z.+_-]*$ ]]; then
  echo "The version is '$version': VERSION may contain only letters, digits and .+_-, as in 1.2.0." >&2
  exit 1
fi
[[ $version == v[0-9]* ]] && version=${version#v}
echo "$version"
