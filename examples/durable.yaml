# Delivers every event, in order, even if the OTLP endpoint is down or the collector
# is killed. STATE_DIR must be a directory that is kept when the collector restarts.
extensions:
  file_storage:
    directory: ${env:STATE_DIR:-/var/lib/devicehealth}
    create_directory: true
    # Without fsync, the state survives if the collector is killed, but not if the host loses power.
    fsync: true

receivers:
  device_health:
    storage: file_storage

exporters:
  otlp_grpc/metrics:
    endpoint: ${env:OTLP_ENDPOINT}
    tls: {insecure: true}
  otlp_grpc/events:
    endpoint: ${env:OTLP_ENDPOINT}
    tls: {insecure: true}
    # The receiver stores each event until it is delivered, and retries in order. The exporter's queue
    # is off, because after a restart it would move the batch that was being sent to the end.
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}

service:
  extensions: [file_storage]
  pipelines:
    metrics:
      receivers: [device_health]
      exporters: [otlp_grpc/metrics]
    logs:
      receivers: [device_health]
      exporters: [otlp_grpc/events]
