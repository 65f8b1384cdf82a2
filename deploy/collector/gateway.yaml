# A gateway: it takes OTLP from nodes that run config.yaml, serves their metrics to Prometheus
# and logs their events. It stores nothing, so what it cannot pass on waits on the nodes.
#
#   OTLP_LISTEN        localhost:4317         0.0.0.0:4317 lets the nodes in; it asks for no credentials
#   PROMETHEUS_LISTEN  localhost:9464         0.0.0.0:9464 lets other hosts scrape
#   METRICS_EXPORTER   prometheus             or otlp_http, to send to BACKEND_URL
#   EVENTS_EXPORTER    debug                  or otlp_http
#   BACKEND_URL        http://localhost:4318  an OTLP/HTTP backend, without /v1/metrics or /v1/logs
#   MEMORY_LIMIT_MIB   4096                   docs/fleet.md has what a node costs
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_LISTEN:-localhost:4317}

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: ${env:MEMORY_LIMIT_MIB:-4096}

exporters:
  prometheus:
    endpoint: ${env:PROMETHEUS_LISTEN:-localhost:9464}
    # Three of the nodes' collection intervals. By default a silent node is served for five minutes.
    metric_expiration: 30s
    # Every other resource attribute becomes a label, which keeps hosts and processes apart.
    resource_constant_labels: {excluded: [process.creation.time]}
    without_scope_info: true
  otlp_http:
    endpoint: ${env:BACKEND_URL:-http://localhost:4318}
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}
  debug:
    verbosity: normal

service:
  # The gateway's own metrics are at localhost:8888.
  telemetry:
    # Events quote workloads' output, which JSON keeps from forging lines of the log.
    logs: {encoding: json, disable_stacktrace: true}
  pipelines:
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: ["${env:METRICS_EXPORTER:-prometheus}"]
    # No limiter here: events are few, and matter most when the gateway is busiest.
    logs:
      receivers: [otlp]
      exporters: ["${env:EVENTS_EXPORTER:-debug}"]
