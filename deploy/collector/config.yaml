# The production configuration for one node. By default the collector sends metrics and events to
# OTLP_ENDPOINT, and listens only on its API socket. These environment variables change that.
# A variable that is set to an empty string does not get its default.
#
#   variable           default
#   OTLP_ENDPOINT      localhost:4317    host:port for gRPC without TLS, or https://host:port with TLS
#   METRICS_EXPORTER   otlp_grpc         or prometheus, to serve the metrics for scraping
#   EVENTS_EXPORTER    otlp_grpc/events  or debug, to send events nowhere. They are always in the collector's log
#   PROMETHEUS_LISTEN  localhost:9464    0.0.0.0:9464 lets other hosts scrape
#   NODE_NAME          the system's host name
#   STATE_DIRECTORY    /var/lib/devicehealth
#   RUNTIME_DIRECTORY  /run/devicehealth
#
# To use Prometheus, with no OTLP endpoint:
#
#   METRICS_EXPORTER=prometheus EVENTS_EXPORTER=debug PROMETHEUS_LISTEN=0.0.0.0:9464
#
# Put watchdog targets and other settings in your own file, and pass it as a second --config.
extensions:
  file_storage:
    directory: ${env:STATE_DIRECTORY:-/var/lib/devicehealth}
    create_directory: true
    # Without fsync, the state survives if the collector is killed, but not if the host loses power.
    fsync: true

receivers:
  device_health:
    host_name: ${env:NODE_NAME:-}
    storage: file_storage
    log_events: true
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
    # Send to one address only. If the name resolves to several gateways, the default balancer
    # would leave a copy of each series on all of them.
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
    # The receiver stores each event until it is delivered, and retries in order. The exporter's queue
    # is off, because after a restart it would move the batch that was being sent to the end.
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}
  prometheus:
    endpoint: ${env:PROMETHEUS_LISTEN:-localhost:9464}
    # Three collection intervals. The default keeps serving a value for five minutes after it was last reported.
    metric_expiration: 30s
    # All other resource attributes become labels, so that each host and process has its own series.
    resource_constant_labels: {excluded: [process.creation.time]}
    without_scope_info: true
  # This prints nothing, because log_events already writes each event as one line.
  debug: {sampling_initial: 0, sampling_thereafter: 0}

service:
  extensions: [file_storage]
  telemetry:
    logs: {encoding: console, disable_stacktrace: true, disable_caller: true, disable_zap_resource: true}
    metrics: {level: none}
  pipelines:
    metrics:
      receivers: [device_health]
      processors: [memory_limiter]
      exporters: ["${env:METRICS_EXPORTER:-otlp_grpc}"]
    # No memory_limiter: a refused event would stay in the receiver's queue, which saves no memory.
    logs:
      receivers: [device_health]
      exporters: ["${env:EVENTS_EXPORTER:-otlp_grpc/events}"]
