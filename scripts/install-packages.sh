#!/bin/sh
# Installs Debian packages for the tests, and starts none of their services.
set -eu
[ "$(id -u)" = 0 ] || { echo "Run this as root, or install: $*" >&2; exit 1; }

# Debian starts a package's service on installation unless policy-rc.d forbids it. An existing policy is not changed.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
  trap 'rm -f $policy' EXIT
  printf '#!/bin/sh\nexit 101\n' >$policy
  chmod 755 $policy
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
