#!/bin/sh
set -eu
case $1 in
  # Only dpkg has these two. A dynamic user's state is under private/.
  purge) rm -rf /var/lib/devicehealth /var/lib/private/devicehealth ;;
  abort-install)
    for kept in /etc/devicehealth/*.before-package; do
      if [ -e "$kept" ] || [ -L "$kept" ]; then mv "$kept" "${kept%.*}"; fi
    done
    ;;
esac
if [ -d /run/systemd/system ]; then systemctl daemon-reload; fi
