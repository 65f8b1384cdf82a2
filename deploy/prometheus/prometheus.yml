global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  # List the nodes or their gateways as targets. The alert DeviceHealthScrapeFailing needs this job name.
  - job_name: devicehealth
    static_configs:
      - targets: [localhost:9464]
