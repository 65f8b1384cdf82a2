# Goes on top of examples/terminal.yaml. The data is labelled, and goes nowhere but the terminal.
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
