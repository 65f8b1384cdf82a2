# An inference server, watched without changing it. It has stalled if requests
# wait and no token comes; with no requests it is idle, however long.
# With no `process`, a server that is restarted from outside stays at fault until it gives a token, so
# add one before a liveness probe acts on this, as ../../deploy/kubernetes/inference-sidecar.yaml does.
# This only reports. Goes on top of a configuration with exporters, such as ../terminal.yaml.
receivers:
  device_health:
    watchdog:
      targets:
        - id: vllm
          devices: [all]
          http: {url: "${env:VLLM_URL:-http://localhost:8000}/health"}
          heartbeat_timeout: 1m
          progress:
            prometheus:
              url: ${env:VLLM_URL:-http://localhost:8000}/metrics
              metric: vllm:generation_tokens_total
              pending_metrics: [vllm:num_requests_running, vllm:num_requests_waiting]
          stall_timeout: ${env:STALL_TIMEOUT:-2m}
          # Loading a large model takes this long.
          startup_grace: ${env:STARTUP_GRACE:-20m}
