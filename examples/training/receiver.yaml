# Lets any user's job register itself with the watchdog, as train.py does.
# Pass this file as a second --config, after a file with exporters such as ../terminal.yaml.
receivers:
  device_health:
    api:
      endpoint: ${env:DEVICEHEALTH_SOCKET:-/run/devicehealth/api.sock}
