#!/usr/bin/env bash
# Usage: dist.sh OUT OS/ARCH... Writes an archive for each platform, and a file of checksums. Run it through make dist.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$1
shift
VERSION=$(scripts/version.sh)
export VERSION

fail() { echo "$*" >&2; exit 1; }
(($#)) || fail "PLATFORMS is empty: set at least one platform, such as linux/amd64."
for platform; do
  [[ $platform =~ ^(linux|darwin|windows)/[a-z0-9]+$ ]] || fail "PLATFORMS has '$platform': use OS/ARCH for linux, darwin or windows, such as linux/amd64."
  [[ $platform != windows/* ]] || command -v zip >/dev/null || fail "The archive for Windows needs the program zip."
  [[ $platform != linux/* || $platform == "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" || -n ${CC:-} ]] ||
    fail "NVIDIA support on $platform needs cgo: build it on such a host, or set CC to a cross compiler."
done

umask 022
mkdir -p "$out"
stage=$(mktemp -d _build/dist.XXXXXX)
trap 'rm -rf "$stage"' EXIT
archives=()

for platform; do
  name=devicehealth_${VERSION}_${platform/\//_}
  echo "Building $name." >&2
  GOOS=${platform%/*} GOARCH=${platform#*/} scripts/build.sh "$stage/$name/bin" "$stage/source"
  cp -R ./*.md deploy docs examples "$stage/$name"
  cp deploy/standalone/config.yaml "$stage/$name"
  sed -i.old "s/^appVersion: .*/appVersion: \"$VERSION\"/" "$stage/$name/deploy/helm/devicehealth/Chart.yaml"
  # Windows cannot identify the peer of a unix socket, so the API is removed from the configuration.
  [[ $platform != windows/* ]] || sed -i.old '/^    api:/d' "$stage/$name/config.yaml"
  find "$stage/$name" -name '*.yaml.old' -delete
  chmod -R u=rwX,go=rX "$stage/$name"

  if [[ $platform == windows/* ]]; then
    archives+=("$name.zip")
    (cd "$stage" && zip -qrX - "$name") >"$out/$name.zip"
  else
    archives+=("$name.tar.gz")
    tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
  fi
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$out" && "${checksum[@]}" "${archives[@]}") | tee "$out/devicehealth_${VERSION}_checksums.txt"
