# The collector of one node. It listens on the API socket and nothing else, and sends everything
# to OTLP_ENDPOINT. The environment changes that; a variable that is set but empty gets no default.
#
#   OTLP_ENDPOINT      localhost:4317    host:port for plain gRPC, or https://host:port for TLS
#   METRICS_EXPORTER   otlp_grpc         or prometheus, to be scraped
#   EVENTS_EXPORTER    otlp_grpc/events  or debug, for the collector's own log
#   PROMETHEUS_LISTEN  localhost:9464    0.0.0.0:9464 lets other hosts scrape
#   NODE_NAME          the host's name
#   STATE_DIRECTORY    /var/lib/devicehealth
#   RUNTIME_DIRECTORY  /run/devicehealth
#
# To be scraped, with no OTLP endpoint:
#
#   METRICS_EXPORTER=prometheus EVENTS_EXPORTER=debug PROMETHEUS_LISTEN=0.0.0.0:9464
#
# Put watchdog targets and other settings in a file of your own, given as a second --config.
extensions:
  file_storage:
    directory: ${env:STATE_DIRECTORY:-/var/lib/devicehealth}
    create_directory: true
    # Without this the state survives a killed collector, but not a power cut.
    fsync: true

receivers:
  device_health:
    host_name: ${env:NODE_NAME:-}
    storage: file_storage
    api:
      endpoint: ${env:RUNTIME_DIRECTORY:-/run/devicehealth}/api.sock

processors:
  memory_limiter:
    check_interval: 5s
    limit_mib: 200

exporters:
  otlp_grpc:
    endpoint: ${env:OTLP_ENDPOINT:-localhost:4317}
    tls: {insecure: true}
    # Behind a name with several addresses, the default would leave a copy of each series on every gateway.
    balancer_name: pick_first
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: 67108864
      num_consumers: 1
    retry_on_failure: {max_elapsed_time: 0}
  otlp_grpc/events:
    endpoint: ${env:OTLP_ENDPOINT:-localhost:4317}
    tls: {insecure: true}
    balancer_name: pick_first
    # The receiver's stored queue holds each event until the backend has it. The exporter's
    # own would put the batch that it was sending last, after a restart.
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}
  prometheus:
    endpoint: ${env:PROMETHEUS_LISTEN:-localhost:9464}
    # Three collection intervals. By default a reading that has gone is served for five minutes.
    metric_expiration: 30s
    # Every other resource attribute becomes a label, which keeps hosts and processes apart.
    resource_constant_labels: {excluded: [process.creation.time]}
    without_scope_info: true
  debug:
    verbosity: normal

service:
  extensions: [file_storage]
  telemetry:
    # Events quote workloads' output, which JSON keeps from forging lines of the log.
    logs: {encoding: json, disable_stacktrace: true}
    metrics: {level: none}
  pipelines:
    metrics:
      receivers: [device_health]
      processors: [memory_limiter]
      exporters: ["${env:METRICS_EXPORTER:-otlp_grpc}"]
    # No limiter here: an event that it refused would wait in the same memory.
    logs:
      receivers: [device_health]
      exporters: ["${env:EVENTS_EXPORTER:-otlp_grpc/events}"]
