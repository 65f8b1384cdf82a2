# Watches an unmodified vLLM server, and reports a stall when requests are waiting and no token is
# processed. A server with no requests is idle, and never counts as stalled. This example restarts nothing.
# Pass this file as a second --config, after a file with exporters such as ../terminal.yaml.
#
# If a liveness probe will restart the server, add a `process` selector, as in
# ../../deploy/kubernetes/inference-sidecar.yaml. Without it, the old server's fault stays until the
# new server generates a token.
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
              # An embedding server generates no tokens, and only its prompt tokens rise.
              metrics: [vllm:prompt_tokens_total, vllm:generation_tokens_total]
              pending_metrics: [vllm:num_requests_running, vllm:num_requests_waiting]
              # After aborted requests, those gauges can stay above 0 on an idle server. So this request is sent
              # before a stall is reported. For an embedding server, use /v1/embeddings and {"input": "test"}.
              test_request:
                url: ${env:VLLM_URL:-http://localhost:8000}/v1/completions
                body: '{"prompt": "test", "max_tokens": 1}'
          stall_timeout: ${env:STALL_TIMEOUT:-2m}
          # Loading a large model can take this long.
          startup_grace: ${env:STARTUP_GRACE:-20m}
