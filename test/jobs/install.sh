#!/bin/sh
# Installs what is missing of Slurm, PyTorch and py-spy. It prints nothing if all are there.
set -eu
PATH=$PATH:/usr/sbin
pytorch=${XDG_CACHE_HOME:-$HOME/.cache}/devicehealth-ci/pytorch

for program in slurmctld slurmd sbatch munged ip; do
  command -v $program >/dev/null || "$(dirname "$0")/../../scripts/install-packages.sh" slurmctld slurmd slurm-client munge iproute2
done

if [ ! -x "$pytorch/bin/torchrun" ] || [ ! -x "$pytorch/bin/py-spy" ]; then
  command -v micromamba >/dev/null || { echo "Put micromamba on PATH, to install PyTorch and py-spy in $pytorch." >&2; exit 1; }
  micromamba create -y -q -p "$pytorch" --override-channels -c conda-forge pytorch-cpu numpy py-spy
fi
