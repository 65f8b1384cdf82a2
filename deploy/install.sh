#!/usr/bin/env bash
# Installs the executables, a configuration and, on Linux, the systemd unit, from
# a built checkout or an unpacked archive. It does not start the collector.
#
# Environment variables and their defaults:
#   PREFIX      /usr/local
#   SYSCONFDIR  /etc if PREFIX is /usr or /usr/local, and otherwise PREFIX/etc
#   DESTDIR     none; a staging directory that is prepended to every path, but not written into any file
set -euo pipefail
source_dir=$(dirname "$0")/..

fail() { echo "$*" >&2; exit 1; }
(($# == 0)) || fail "install.sh takes no arguments. Set PREFIX, SYSCONFDIR or DESTDIR in the environment."
[[ -x $source_dir/bin/otelcol-devicehealth ]] || fail "bin/otelcol-devicehealth was not found. Run make build first."

# Not every shell expands the tilde of PREFIX=~/.local.
absolute_path() {
  case $1 in
    /* | '') echo "${1%/}" ;;
    \~ | \~/*) echo "$HOME${1#\~}" ;;
    *) echo "$PWD/$1" ;;
  esac
}
prefix=$(absolute_path "${PREFIX:-/usr/local}")
destdir=$(absolute_path "${DESTDIR:-}")
case $prefix in
  /usr | /usr/local) sysconfdir=/etc ;;
  *) sysconfdir=$prefix/etc ;;
esac
config_dir=$(absolute_path "${SYSCONFDIR:-$sysconfdir}")/devicehealth
[[ $prefix$config_dir != *[\"\'\\\$%[:cntrl:]]* ]] ||
  fail "A systemd unit cannot use the paths $prefix and $config_dir. Choose a PREFIX and a SYSCONFDIR without quotes, \\, \$ or %."

umask 022
# Both functions take MODE SOURCE DESTINATION.
install_file() {
  mkdir -p "$destdir${3%/*}"
  install -m "$1" "$2" "$destdir$3"
  echo "Installed $destdir$3"
}
install_if_missing() {
  if [[ -e $destdir$3 || -L $destdir$3 ]]; then echo "Kept $destdir$3"; else install_file "$@"; fi
}

install_file 755 "$source_dir/bin/otelcol-devicehealth" "$prefix/bin/otelcol-devicehealth"
install_file 755 "$source_dir/bin/devicehealth" "$prefix/bin/devicehealth"
if [[ $(uname) != Linux ]]; then
  install_if_missing 644 "$source_dir/deploy/standalone/config.yaml" "$config_dir/config.yaml"
  exit
fi
install_if_missing 644 "$source_dir/deploy/collector/config.yaml" "$config_dir/config.yaml"
install_if_missing 600 "$source_dir/deploy/systemd/environment" "$config_dir/environment"
install_file 644 "$source_dir/deploy/systemd/actions.conf" "$prefix/share/devicehealth/actions.conf"
install_file 644 "$source_dir/deploy/systemd/jobs.conf" "$prefix/share/devicehealth/jobs.conf"

unit=$(<"$source_dir/deploy/systemd/devicehealth.service")
unit=${unit//\/etc\/devicehealth/"$config_dir"}
unit=${unit//\"\/usr\/local\/bin/\""$prefix"/bin}
install_file 644 <(echo "$unit") "$prefix/lib/systemd/system/devicehealth.service"
