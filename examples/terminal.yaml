# This host's health as OTLP JSON on standard output, for `devicehealth print`.
receivers:
  device_health:
    # For `devicehealth status`. The socket is this user's own unless the variable names
    # one, and if another collector has it, this one warns and goes on.
    api:
      endpoint: ${env:DEVICEHEALTH_SOCKET:-}
      optional: true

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
