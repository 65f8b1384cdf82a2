# Goes on top of terminal.yaml, and sends the same to OTLP_ENDPOINT over gRPC.
# The endpoint is host:port or http://host:port for plain text, or https://host:port for TLS.
exporters:
  otlp_grpc:
    endpoint: ${env:OTLP_ENDPOINT}
    tls: {insecure: true}
    # The defaults reorder events, and give them up after five minutes.
    sending_queue: {num_consumers: 1}
    retry_on_failure: {max_elapsed_time: 0}

service:
  pipelines:
    metrics:
      exporters: [file, otlp_grpc]
    logs:
      exporters: [file, otlp_grpc]
