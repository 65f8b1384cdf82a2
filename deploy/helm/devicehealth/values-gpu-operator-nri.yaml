# For a GPU Operator that has cdi.nriPluginEnabled. Give this file after values-gpu-operator.yaml.
# Install the chart in the operator's namespace, or add the chart's namespace to NRI_MANAGEMENT_CDI_DEVICE_NAMESPACES in
# the operator's toolkit.env. In any other namespace, the annotation is ignored.
runtimeClassName: ""
podAnnotations:
  nvidia.cdi.k8s.io/container.collector: management.nvidia.com/gpu=all
