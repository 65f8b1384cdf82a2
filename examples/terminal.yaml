# Writes this host's health to standard output as OTLP JSON. Pipe it to `devicehealth print` to get tables.
receivers:
  device_health:
    # The socket for `devicehealth status`: DEVICEHEALTH_SOCKET, or else the current user's default socket.
    # If another collector is using the socket, this collector logs a warning and runs without the API.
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
