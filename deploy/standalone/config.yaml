# A collector that needs no root, OTLP endpoint or service manager. It serves metrics at
# http://localhost:9464/metrics and writes events to its log. It keeps no state across restarts.
receivers:
  device_health:
    api: # listens on the current user's default socket, which the devicehealth command uses

exporters:
  prometheus:
    endpoint: ${env:PROMETHEUS_LISTEN:-localhost:9464}
    metric_expiration: 30s
    resource_constant_labels: {excluded: [process.creation.time]}
    without_scope_info: true

service:
  telemetry:
    logs: {encoding: console, disable_stacktrace: true, disable_caller: true, disable_zap_resource: true}
    metrics: {level: none}
  pipelines:
    metrics: {receivers: [device_health], exporters: [prometheus]}
