# No image is published: build deploy/docker/Dockerfile and push it to your registry.
image:
  repository: devicehealth
  tag: ""  # if empty, the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Where telemetry goes. Set otlp, prometheus or both. With neither, metrics are available only
# at localhost:9464 inside the pod.
otlp:
  # host:port for gRPC without TLS, or https://host:port with TLS. If empty, events go to the pod's log.
  endpoint: ""
prometheus:
  # Serves metrics on the pod's address, with no authentication.
  enabled: false
  port: 9464
  # Creates a PodMonitor for the Prometheus Operator. If disabled, the pod gets prometheus.io annotations instead.
  podMonitor:
    enabled: false
    labels: {}
  # Creates a PrometheusRule that adds dcgm-exporter's metric names. It also works behind a gateway.
  dcgmNames:
    enabled: false
    labels: {}  # those that Prometheus selects rules by, such as {release: kube-prometheus-stack}

nodeCondition:
  # Publishes the node condition DevicesHealthy. The pod then gets a token that can patch the status of nodes.
  enabled: false

# The container runs as root, because root owns the kubelet's socket and the hostPath volumes.
# It has no access to the host's network.
privileges:
  # NVML and the kernel report the host's pids. Without hostPID, processes on GPUs cannot be identified.
  # With it, root in the pod can signal the host's root processes unless AppArmor or SELinux forbids it.
  hostPID: true
  # Mounts the directory of the kubelet's pod-resources socket, to report which pod has which GPU.
  podResources: true
  # Makes every MIG instance visible. The NVIDIA container toolkit requires CAP_SYS_ADMIN for that, so this adds it.
  mig: false
  # Adds CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, to read other pods' processes: their use of AMD and Intel GPUs, their output
  # and their ranks. With kernelLog, the container has these already.
  jobs: false
  # Makes the container privileged, which is the only way for a pod to open /dev/kmsg. With false, the container has no
  # capabilities, and these are not detected: the Xids that NVML can miss (79, 119 and 120), errors from before the pod
  # started, failed driver starts, the log's NVSwitch, PCIe, AMD and Intel errors, machine checks and out-of-memory kills.
  kernelLog: true

hostPaths:
  kubelet: /var/lib/kubelet
  # Stores verdicts and undelivered telemetry. If empty, a new pod forgets that a GPU has failed.
  state: /var/lib/devicehealth
  # To use the API from the host or from other pods, set a directory for its socket, such as /run/devicehealth.
  # Root in any pod that mounts this directory can control the collector.
  socket: ""
  # If set, the collector starts only when this file exists on the host.
  waitFor: ""

# Set this, usually to nvidia, if NVIDIA's container runtime is not the default on the nodes.
runtimeClassName: ""

# Collector configuration, merged over the configuration in the image. For example:
#   config: {receivers: {device_health: {collection_interval: 5s}}}
config: {}
env: []
volumes: []
volumeMounts: []

# A container keeps the NVIDIA library that it started with, so a new driver needs a new container. This probe fails only
# while the collector reports driver_mismatch. To turn it off, set it to null.
livenessProbe:
  exec:
    command:
      - sh
      - -c
      - >-
        ! devicehealth status --json --timeout 20s | grep -o '"problem": *"driver_mismatch"'
  # If a restart does not help, the collector reports the fault for this long before the next. The kubelet restarts a
  # container at once if it has run for 10 minutes.
  initialDelaySeconds: 600
  periodSeconds: 60
  timeoutSeconds: 30
  failureThreshold: 2

# Do not request nvidia.com/gpu here. The pod can read every GPU without reserving one.
resources:
  requests: {cpu: 20m, memory: 128Mi}
  # Enough for the collector (its memory_limiter is 200 MiB) and the child processes that call GPU libraries.
  limits: {memory: 512Mi}

nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# Tolerate every taint, so that a node that is tainted for a faulty GPU is still monitored.
tolerations:
  - operator: Exists
priorityClassName: ""
maxUnavailable: 10%
podAnnotations: {}
podLabels: {}
