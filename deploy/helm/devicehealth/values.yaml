# No image is published: build deploy/docker/Dockerfile and push it to a registry of yours.
image:
  repository: devicehealth
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Where telemetry goes: either or both. With neither, the metrics are only at localhost:9464 in the pod.
otlp:
  # host:port for plain gRPC, or https://host:port for TLS. Without it, events go to the pod's log.
  endpoint: ""
prometheus:
  # Serves metrics on the pod's address, with no authentication.
  enabled: false
  port: 9464
  # For the Prometheus Operator. Without it the pod has prometheus.io annotations.
  podMonitor:
    enabled: false
    labels: {}

# The container is root with no capabilities, since the kubelet's socket and a hostPath are root's.
# It has no token for the Kubernetes API, and no access to the host's network.
privileges:
  # NVML and the kernel name processes by the host's pids. Without this, none on a GPU can be named.
  # With it, root in the pod can signal the host's root processes unless AppArmor or SELinux forbids it.
  hostPID: true
  # Mounts the directory of the kubelet's pod-resources socket, which tells which pod has which GPU.
  podResources: true
  # Adds CAP_SYS_ADMIN, which the NVIDIA container toolkit demands before it shows a container every MIG instance.
  mig: false
  # Makes the container privileged, which is the only way for a pod to open /dev/kmsg. Without it Xids still come
  # through NVML, but SXids, AMD's and Intel's errors, machine checks and kills for want of memory go unseen.
  kernelLog: false

hostPaths:
  kubelet: /var/lib/kubelet
  # Verdicts and undelivered telemetry. With "", a new pod forgets that a GPU has failed.
  state: /var/lib/devicehealth
  # A directory such as /run/devicehealth for the API socket, if the host or other pods are to use it.
  # Root in any pod that mounts it controls the collector.
  socket: ""

# Needed where NVIDIA's runtime is not the nodes' default. It is usually nvidia.
runtimeClassName: ""

# Collector configuration, on top of the image's. For example:
#   config: {receivers: {device_health: {collection_interval: 5s}}}
config: {}
env: []
volumes: []
volumeMounts: []

# Never ask for nvidia.com/gpu here: the pod sees every GPU without taking one.
resources:
  requests: {cpu: 20m, memory: 128Mi}
  # Room for the collector's memory_limiter of 200 MiB, and the probes.
  limits: {memory: 512Mi}

nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# A node that is tainted for a bad GPU is the one to keep watching.
tolerations:
  - operator: Exists
priorityClassName: ""
maxUnavailable: 10%
podAnnotations: {}
podLabels: {}
