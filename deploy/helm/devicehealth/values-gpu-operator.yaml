# For nodes that the NVIDIA GPU Operator manages, version 26.7 or later.
runtimeClassName: nvidia
nodeSelector:
  # Before the operator replaces the driver or changes the MIG layout, it changes this label and waits for the pod to stop.
  # An older operator does not set the label. There, set it to null, and use nvidia.com/gpu.deploy.dcgm-exporter.
  nvidia.com/gpu.deploy.client: "true"
hostPaths:
  # A container that starts before the operator has created this file may not get NVIDIA's library.
  waitFor: /run/nvidia/validations/toolkit-ready
