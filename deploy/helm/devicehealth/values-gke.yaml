# For GKE Standard, where GKE installs the driver and there is no NVIDIA container runtime.
# The container must stay privileged to open the GPUs, so keep privileges.kernelLog on.
# Helm replaces lists. If you set env, volumes or volumeMounts, repeat the entries below.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: cloud.google.com/gke-accelerator, operator: Exists}
env:
  - {name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64}
volumes:
  - {name: nvidia, hostPath: {path: /home/kubernetes/bin/nvidia, type: DirectoryOrCreate}}
  # The pod may start before the driver is installed. A container's own /dev would not get the new device files.
  - {name: dev, hostPath: {path: /dev, type: Directory}}
volumeMounts:
  - {name: nvidia, mountPath: /usr/local/nvidia, readOnly: true}
  - {name: dev, mountPath: /dev}
