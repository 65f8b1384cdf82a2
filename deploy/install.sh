#!/usr/bin/env bash
# Installs the executables, a configuration and, on Linux, the systemd unit, from
# a built checkout or an unpacked archive. It starts nothing.
#
#   PREFIX      /usr/local
#   SYSCONFDIR  /etc if PREFIX is /usr or /usr/local, and otherwise PREFIX/etc
#   DESTDIR     a staging directory, which goes before every path and into no file
set -euo pipefail
from=$(dirname "$0")/..

fail() { echo "$*" >&2; exit 1; }
(($# == 0)) || fail "It takes no arguments: set PREFIX, SYSCONFDIR or DESTDIR in the environment."
[[ -x $from/bin/otelcol-devicehealth ]] || fail "There is nothing to install: run make build first."

# Not every shell expands the tilde of PREFIX=~/.local.
absolute() {
  case $1 in
    /* | '') echo "${1%/}" ;;
    \~ | \~/*) echo "$HOME${1#\~}" ;;
    *) echo "$PWD/$1" ;;
  esac
}
prefix=$(absolute "${PREFIX:-/usr/local}")
destdir=$(absolute "${DESTDIR:-}")
case $prefix in
  /usr | /usr/local) sysconfdir=/etc ;;
  *) sysconfdir=$prefix/etc ;;
esac
settings=$(absolute "${SYSCONFDIR:-$sysconfdir}")/devicehealth
[[ $prefix$settings != *[\"\'\\\$%[:cntrl:]]* ]] ||
  fail "A systemd unit cannot name $prefix and $settings: choose a PREFIX and a SYSCONFDIR without quotes, \\, \$ or %."

umask 022
put() {
  mkdir -p "$destdir${3%/*}"
  install -m "$1" "$2" "$destdir$3"
  echo "Installed $destdir$3"
}
keep_or_put() {
  if [[ -e $destdir$3 || -L $destdir$3 ]]; then echo "Kept $destdir$3"; else put "$@"; fi
}

put 755 "$from/bin/otelcol-devicehealth" "$prefix/bin/otelcol-devicehealth"
put 755 "$from/bin/devicehealth" "$prefix/bin/devicehealth"
if [[ $(uname) != Linux ]]; then
  keep_or_put 644 "$from/deploy/standalone/config.yaml" "$settings/config.yaml"
  exit
fi
keep_or_put 644 "$from/deploy/collector/config.yaml" "$settings/config.yaml"
keep_or_put 600 "$from/deploy/systemd/environment" "$settings/environment"
put 644 "$from/deploy/systemd/actions.conf" "$prefix/share/devicehealth/actions.conf"

unit=$(<"$from/deploy/systemd/devicehealth.service")
unit=${unit//\/etc\/devicehealth/"$settings"}
unit=${unit//\"\/usr\/local\/bin/\""$prefix"/bin}
put 644 <(echo "$unit") "$prefix/lib/systemd/system/devicehealth.service"
