#!/bin/bash
# Runs a command on a simulated node, which has its own processes, loopback, users, /run and /dev.
# Its changes to /etc and /usr/local are its own too.
# Everything that the command starts ends with it.
set -euo pipefail
if (($$ != 1)); then
  ((EUID == 0)) || { echo "These tests need root, to run Slurm and to submit jobs as other users." >&2; exit 1; }
  exec unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc "$0" "$@"
fi
export PATH=/run/node/bin:/run/node/pytorch/bin:$PATH:/usr/sbin
unset SLURM_CONF
here=$(cd "$(dirname "$0")" && pwd)

ip link set lo up
# Slurm's name lookups return nothing unless the host has an address other than 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname node1

# The jobs' users may not be able to enter the directories above the checkout and the cache.
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/node/{bin,pytorch,testdata,dev/shm}
mount --bind -o ro "$here/../../bin" /run/node/bin
mount --bind -o ro "${XDG_CACHE_HOME:-$HOME/.cache}/devicehealth-ci/pytorch" /run/node/pytorch
install -m 644 "$here"/testdata/* /run/node/testdata

for dir in /etc /usr/local; do
  mkdir -p /run/node/{upper,work}$dir
  mount -t overlay -o "lowerdir=$dir,upperdir=/run/node/upper$dir,workdir=/run/node/work$dir" overlay $dir
done

extend() {
  { printf '%s\n' "${@:2}"; cat "/etc/$1"; } >/run/node/extended
  install -m 644 /run/node/extended "/etc/$1"
}
extend hosts '127.0.0.1 node1'
extend passwd alice:x:61001:61001::/:/bin/sh bob:x:61002:61002::/:/bin/sh
extend group alice:x:61001: bob:x:61002:

# The simulated GPUs' device files are copies of /dev/null.
cp -a /dev/{null,zero,random,urandom,fd,stdin,stdout,stderr} /run/node/dev
for gpu in {0..11}; do cp -a /dev/null "/run/node/dev/nvidia$gpu"; done
chmod 1777 /run/node/dev/shm
mount --bind /run/node/dev /dev

# This shell stays, because pid 1 must reap the processes that lose their parents.
"$@" &
wait $!
