#!/bin/sh
# Like install.sh, this does not start the service. It restarts one that is running.
set -eu

for kept in /etc/devicehealth/*.before-package; do
  if [ -e "$kept" ] || [ -L "$kept" ]; then mv --backup=simple --suffix=.dpkg-dist "$kept" "${kept%.*}"; fi
done

# What install.sh has put in /usr/local would be used instead of the package's files.
old_unit=/usr/local/lib/systemd/system/devicehealth.service
if grep -qs '"/etc/devicehealth/config.yaml"' $old_unit; then
  echo "Replacing the installation in /usr/local. Its paths become links to the package's files."
  rm $old_unit
  # Scripts and slurm.conf may name the old paths.
  for old in $(find /usr/local/bin/devicehealth /usr/local/bin/otelcol-devicehealth /usr/local/share/devicehealth ! -type d); do
    if [ -e "/usr${old#/usr/local}" ]; then ln -sf "/usr${old#/usr/local}" "$old"; fi
  done
  find /etc/systemd/system -lname $old_unit -exec ln -sf /usr/lib/systemd/system/devicehealth.service {} \;
elif [ -e $old_unit ]; then
  echo "$old_unit names another configuration, so it is kept, and hides the package's unit. Delete it to use the package." >&2
fi

[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload
# A mistake in the configuration must not leave the package half installed. systemctl prints the failure.
systemctl try-restart devicehealth || true
systemctl --quiet is-enabled devicehealth ||
  echo "To start the collector, edit /etc/devicehealth/environment, and run: systemctl enable --now devicehealth"
