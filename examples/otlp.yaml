# Also sends the metrics and events to OTLP_ENDPOINT over gRPC. Pass this file as a second --config, after terminal.yaml.
# The endpoint is host:port or http://host:port without TLS, or https://host:port with TLS.
exporters:
  otlp_grpc:
    endpoint: ${env:OTLP_ENDPOINT}
    tls: {insecure: true}
    # By default the exporter can reorder events, and drops them after retrying for five minutes.
    sending_queue: {num_consumers: 1}
    retry_on_failure: {max_elapsed_time: 0}

service:
  pipelines:
    metrics:
      exporters: [file, otlp_grpc]
    logs:
      exporters: [file, otlp_grpc]
