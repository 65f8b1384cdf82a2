# Makes the kubelet restart an inference server when requests are waiting and no token is processed.
# The server's own health check does not detect that. The sidecar only observes, and needs no GPU or privilege.
# This needs Kubernetes 1.29 or later. Before you apply it, set both images, the model and the exporters.
apiVersion: v1
kind: ConfigMap
metadata:
  name: inference-watchdog
data:
  config.yaml: |
    receivers:
      device_health:
        host_name: ${env:NODE_NAME}
        backends: {}
        kernel_log: {enabled: false}
        api: {endpoint: "${env:DEVICEHEALTH_SOCKET}"}
        watchdog:
          targets:
            - id: server
              # A new server and a hung server whose clients have left both look idle. Only the pid distinguishes them.
              process: {pid_file: "${env:PID_FILE}"}
              http: {url: "${env:SERVER_URL}/health"}
              heartbeat_timeout: 1m
              progress:
                prometheus:
                  url: ${env:SERVER_URL}/metrics
                  metrics: [vllm:prompt_tokens_total, vllm:generation_tokens_total]
                  pending_metrics: [vllm:num_requests_running, vllm:num_requests_waiting]
                  # The gauges can stay above 0 after aborted requests, so this request is sent before a stall is reported.
                  test_request:
                    url: ${env:SERVER_URL}/v1/completions
                    body: '{"prompt": "test", "max_tokens": 1}'
              stall_timeout: ${env:STALL_TIMEOUT}
              # Keep this equal to the time that the startup probe allows.
              startup_grace: ${env:STARTUP_GRACE}
    processors:
      # The target has the same id in every replica, so add the pod's name to tell them apart.
      resource:
        attributes:
          - {action: upsert, key: k8s.namespace.name, value: "${env:POD_NAMESPACE}"}
          - {action: upsert, key: k8s.pod.name, value: "${env:POD_NAME}"}
    exporters:
      debug: {verbosity: normal}
    service:
      telemetry:
        logs: {encoding: json, disable_stacktrace: true}
        metrics: {level: none}
      pipelines:
        logs: {receivers: [device_health], processors: [resource], exporters: [debug]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
    spec:
      automountServiceAccountToken: false
      shareProcessNamespace: true
      initContainers:
        # The liveness probe runs in the server's container, so copy the devicehealth command to a shared volume.
        - name: copy-command
          image: &image devicehealth:0.2.0
          command: [cp, /usr/local/bin/devicehealth, /opt/devicehealth/]
          securityContext: &unprivileged
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: command, mountPath: /opt/devicehealth}
        - name: watchdog
          image: *image
          restartPolicy: Always
          args: [--config=/etc/watchdog/config.yaml]
          env:
            - {name: SERVER_URL, value: "http://localhost:8000"}
            - &pidFile {name: PID_FILE, value: /run/devicehealth/server.pid}
            - {name: STALL_TIMEOUT, value: 2m}
            - {name: STARTUP_GRACE, value: 20m}
            - {name: DEVICEHEALTH_SOCKET, value: /run/devicehealth/api.sock}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext: *unprivileged
          volumeMounts:
            - {name: config, mountPath: /etc/watchdog, readOnly: true}
            - {name: socket, mountPath: /run/devicehealth}
      containers:
        - name: server
          image: vllm/vllm-openai:latest
          # Kubernetes turns $$$$ into $$.
          command: [sh, -c, 'echo $$$$ >"$PID_FILE" && exec "$@"', sh]
          args: [vllm, serve, Qwen/Qwen3-0.6B]
          env: [*pidFile]
          ports:
            - {name: http, containerPort: 8000}
          resources:
            limits: {nvidia.com/gpu: 1}
          # Delays the liveness probe while a new server loads. The old server's fault stays until the new server responds.
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /health, port: http}
          livenessProbe:
            exec:
              # With --unknown-ok, the server is not restarted when the sidecar is down or hung.
              command: [/opt/devicehealth/devicehealth, check, --socket=/run/devicehealth/api.sock, --target=server, --unknown-ok, --timeout=3s]
            periodSeconds: 10
            # Longer than the command's --timeout, because the kubelet counts a probe that times out as failed.
            timeoutSeconds: 10
            failureThreshold: 3
          volumeMounts:
            - {name: command, mountPath: /opt/devicehealth, readOnly: true}
            - {name: socket, mountPath: /run/devicehealth}
      volumes:
        - {name: config, configMap: {name: inference-watchdog}}
        - {name: command, emptyDir: {}}
        - {name: socket, emptyDir: {}}
