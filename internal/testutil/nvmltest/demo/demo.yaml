# Overrides examples/terminal.yaml. The data is marked as simulated, and is sent only to the terminal.
receivers:
  device_health:
    collection_interval: 2s
    timeout: 1s
    backends: {cuda: {}}
    api: {enabled: false}

processors:
  resource/simulated:
    attributes:
      - {key: device_health.simulated, value: true, action: upsert}

service:
  pipelines:
    metrics:
      processors: [resource/simulated]
    logs:
      processors: [resource/simulated]
