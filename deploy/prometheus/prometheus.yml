global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  # The nodes, or else their gateways. DeviceHealthScrapeFailing knows the job by this name.
  - job_name: devicehealth
    static_configs:
      - targets: [localhost:9464]
