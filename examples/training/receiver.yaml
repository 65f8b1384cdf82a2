# Lets any user's job register itself, as train.py does.
# Goes on top of a configuration with exporters, such as ../terminal.yaml.
receivers:
  device_health:
    api:
      endpoint: ${env:DEVICEHEALTH_SOCKET:-/run/devicehealth/api.sock}
