#!/bin/sh
# Installs Kubernetes, etcd and Helm for the tests, and prints the directory of their programs.
set -eu
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/devicehealth-ci/kubernetes
echo "$prefix/bin"
exec >&2

for program in kube-apiserver kubelet kubectl etcd helm; do
  PATH=$prefix/bin:$PATH command -v $program >/dev/null && continue
  command -v micromamba >/dev/null || { echo "Put $program on PATH, or micromamba, to install it in $prefix."; exit 1; }
  micromamba create -y -q -p "$prefix" --override-channels -c conda-forge kubernetes-server kubernetes-node kubernetes-client etcd kubernetes-helm
done
