#!/bin/sh
set -eu
# For a removal, dpkg passes "remove", and rpm the number of versions that remain. Anything else is an upgrade.
[ "$1" = remove ] || [ "$1" = 0 ] || exit 0

if [ -d /run/systemd/system ]; then systemctl stop devicehealth || true; fi
if command -v systemctl >/dev/null; then systemctl --quiet disable devicehealth || true; fi
# These are the links that postinstall.sh made.
find /usr/local/bin /usr/local/share/devicehealth -lname '/usr/*devicehealth*' ! -lname '/usr/local/*' -delete 2>/dev/null || true
rmdir /usr/local/share/devicehealth 2>/dev/null || true
