# A gateway. It receives OTLP from nodes that run config.yaml, serves their metrics to Prometheus
# and logs their events. It stores nothing on disk: data that it cannot forward stays queued on the nodes.
#
#   variable           default
#   OTLP_LISTEN        localhost:4317         0.0.0.0:4317 lets other hosts connect, with no authentication
#   PROMETHEUS_LISTEN  localhost:9464         0.0.0.0:9464 lets other hosts scrape
#   METRICS_EXPORTER   prometheus             or otlp_http, to send to BACKEND_URL
#   EVENTS_EXPORTER    debug                  or otlp_http, to send to BACKEND_URL
#   BACKEND_URL        http://localhost:4318  a service that accepts OTLP/HTTP, without /v1/metrics or /v1/logs
#   MEMORY_LIMIT_MIB   4096                   see docs/fleet.md for the memory needed per node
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
    # Three of the nodes' collection intervals. The default keeps serving a node for five minutes after it stops reporting.
    metric_expiration: 30s
    # All other resource attributes become labels, so that each host and process has its own series.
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
    # Events can contain a workload's output. JSON escapes it, so that it cannot forge log lines.
    logs: {encoding: json, disable_stacktrace: true}
  pipelines:
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: ["${env:METRICS_EXPORTER:-prometheus}"]
    # No memory_limiter: there are few events, and they matter most when the gateway is overloaded.
    logs:
      receivers: [otlp]
      exporters: ["${env:EVENTS_EXPORTER:-debug}"]
