# This host's health as OTLP JSON on standard output, for `devicehealth print`.
receivers:
  device_health:

exporters:
  file:
    path: /dev/stdout
    append: true
    flush_interval: 100ms

service:
  telemetry:
    logs: {level: warn, disable_stacktrace: true}
    metrics: {level: none}
  pipelines:
    metrics:
      receivers: [device_health]
      exporters: [file]
    logs:
      receivers: [device_health]
      exporters: [file]
