dist:
  name: otelcol-devicehealth
  description: OpenTelemetry Collector with the Device Health receiver
  output_path: ./_build/collector
  # NVML needs cgo, which the builder turns off unless asked.
  cgo_enabled: true

receivers:
  # The receiver, with settings of the Go runtime that suit a collector with no other work.
  - gomod: github.com/devicehealthreceiver/devicehealthreceiver v0.0.0
    import: github.com/devicehealthreceiver/devicehealthreceiver/distribution
    path: .
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0

processors:
  - gomod: go.opentelemetry.io/collector/processor/memorylimiterprocessor v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/resourceprocessor v0.165.0

exporters:
  # The Collector's otlp_grpc exporter, except that it reconnects sooner and does not queue the metrics of users' targets.
  - gomod: github.com/devicehealthreceiver/devicehealthreceiver v0.0.0
    import: github.com/devicehealthreceiver/devicehealthreceiver/otlpexporter
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/debugexporter v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/prometheusexporter v0.165.0

extensions:
  # A file_storage that continues when a file is damaged or the disk fails.
  - gomod: github.com/devicehealthreceiver/devicehealthreceiver v0.0.0
    import: github.com/devicehealthreceiver/devicehealthreceiver/filestorage
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/healthcheckextension v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/bearertokenauthextension v0.165.0
  # With its converter below, this tells systemd whether a start or a reload has succeeded.
  - gomod: github.com/devicehealthreceiver/devicehealthreceiver v0.0.0
    import: github.com/devicehealthreceiver/devicehealthreceiver/sdnotify

converters:
  - gomod: github.com/devicehealthreceiver/devicehealthreceiver v0.0.0
    import: github.com/devicehealthreceiver/devicehealthreceiver/sdnotify/sdnotifyconverter

# Configuration comes from files, the environment and the command line, never from the network.
providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.71.0
