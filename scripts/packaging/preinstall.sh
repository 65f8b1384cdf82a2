#!/bin/sh
# dpkg stops to ask about a configuration file that no package owns, such as one from install.sh. rpm keeps such a file by itself.
# So the file is moved away, and postinstall.sh moves it back. A second argument is the version of a package that owns it.
set -eu
[ "$1" = install ] && [ -z "${2:-}" ] || exit 0
for file in /etc/devicehealth/config.yaml /etc/devicehealth/environment; do
  if [ -e $file ] || [ -L $file ]; then mv $file $file.before-package; fi
done
