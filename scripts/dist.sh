#!/usr/bin/env bash
# Usage: dist.sh OUT OS/ARCH... Writes an archive for each platform, packages for Linux, and a file of checksums.
# Run it through make dist, which puts nfpm on PATH.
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
  [[ $platform != linux/* || $(uname) == Linux ]] || fail "The packages for $platform can be built only on Linux."
  [[ $platform != linux/* || $platform == "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" || -n ${CC:-} ]] ||
    fail "NVIDIA support on $platform needs cgo: build it on such a host, or set CC to a cross compiler."
done

umask 022
mkdir -p "$out"
stage=$(mktemp -d _build/dist.XXXXXX)
trap 'rm -rf "$stage"' EXIT
artifacts=()

# unlink_sources TREE turns each link to a source file, which an archive does not have, into plain text.
unlink_sources() {
  local page target
  for page in $(cd "$1" && find . -name '*.md'); do
    for target in $(grep -oE '\]\([^)#: ]+' "$page" | cut -c3- | sort -u); do
      if [[ -e ${page%/*}/$target && ! -e $1/${page%/*}/$target ]]; then
        sed -E -i.old "s|\[([^]]*)\]\($target(#[^)]*)?\)|\1|g" "$1/$page"
      fi
    done
  done
}

# write_packages TREE ARCH packages what the archive's install.sh installs, with the rest of the archive as documentation.
write_packages() {
  local root=$PWD/$1.root glibc format
  DESTDIR=$root PREFIX=/usr SYSCONFDIR=/etc "$1/deploy/install.sh" >/dev/null
  mkdir -p "$root/usr/share/doc/devicehealth"
  tar -C "$1" --exclude=./bin -c . | tar -C "$root/usr/share/doc/devicehealth" -x
  glibc=$(grep -aohE 'GLIBC_2\.[0-9]+' "$1"/bin/* | cut -d_ -f2 | sort -V | tail -n 1)
  for format in deb rpm; do
    artifacts+=("${1##*/}.$format")
    ROOT=$root ARCH=$2 GLIBC=$glibc nfpm package --config scripts/packaging/nfpm.yaml --target "$out/${1##*/}.$format" >/dev/null
  done
}

for platform; do
  name=devicehealth_${VERSION}_${platform/\//_}
  echo "Building $name." >&2
  GOOS=${platform%/*} GOARCH=${platform#*/} scripts/build.sh "$stage/$name/bin" "$stage/source"
  cp -R ./*.md deploy docs examples "$stage/$name"
  cp deploy/standalone/config.yaml "$stage/$name"
  sed -i.old -e "s/^version: .*/version: $VERSION/" -e "s/^appVersion: .*/appVersion: \"$VERSION\"/" "$stage/$name/deploy/helm/devicehealth/Chart.yaml"
  sed -i.old "s/devicehealth:$(VERSION='' scripts/version.sh)/devicehealth:$VERSION/" "$stage/$name"/{deploy/{docker,kubernetes}/*,docs/*.md}
  unlink_sources "$stage/$name"
  # Windows cannot identify the peer of a unix socket, so the API is removed from the configuration.
  [[ $platform != windows/* ]] || sed -i.old '/^    api:/d' "$stage/$name/config.yaml"
  find "$stage/$name" -name '*.old' -delete
  chmod -R u=rwX,go=rX "$stage/$name"

  if [[ $platform == windows/* ]]; then
    artifacts+=("$name.zip")
    (cd "$stage" && zip -qrX - "$name") >"$out/$name.zip"
  else
    artifacts+=("$name.tar.gz")
    tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
  fi
  [[ $platform != linux/* ]] || write_packages "$stage/$name" "${platform#*/}"
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$out" && "${checksum[@]}" "${artifacts[@]}") | tee "$out/devicehealth_${VERSION}_checksums.txt"
