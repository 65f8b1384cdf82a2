# Events that are never lost, and arrive in order, through an outage of the
# backend and a collector that is killed. STATE_DIR must outlive the collector.
extensions:
  file_storage:
    directory: ${env:STATE_DIR:-/var/lib/devicehealth}
    create_directory: true
    # Without this the state survives a killed collector, but not a power cut.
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
    # The receiver's stored queue holds each event until the backend has it. The exporter's
    # own would put the batch that it was sending last, after a restart.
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
