# A collector that needs no root, backend or service manager. Its metrics are at
# http://localhost:9464/metrics and its events in its log. It keeps nothing through a restart.
receivers:
  device_health:
    api: # on this user's own socket, where the devicehealth command looks

exporters:
  prometheus:
    endpoint: ${env:PROMETHEUS_LISTEN:-localhost:9464}
    metric_expiration: 30s
    resource_constant_labels: {excluded: [process.creation.time]}
    without_scope_info: true
  debug: {verbosity: normal}

service:
  telemetry:
    logs: {encoding: json, disable_stacktrace: true}
    metrics: {level: none}
  pipelines:
    metrics: {receivers: [device_health], exporters: [prometheus]}
    logs: {receivers: [device_health], exporters: [debug]}
