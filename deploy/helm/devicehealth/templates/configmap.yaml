{{- $otlp := .Values.otlp.endpoint -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "devicehealth.metadata" . | nindent 2 }}
# Both files are merged over the configuration in the image.
data:
  chart.yaml: |
    receivers:
      device_health:
        kernel_log: {enabled: {{ .Values.privileges.kernelLog }}}
        {{- if (.Values.nodeCondition).enabled }}
        node_condition: {node_name: "${env:NODE_NAME}"}
        {{- end }}
    service:
      pipelines:
        metrics:
          exporters:
            {{- if $otlp }}
            - otlp_grpc
            {{- end }}
            {{- if or .Values.prometheus.enabled (not $otlp) }}
            - prometheus
            {{- end }}
        logs:
          exporters: [{{ if $otlp }}otlp_grpc/events{{ else }}debug{{ end }}]
  values.yaml: |
    {{- toYaml (.Values.config | default dict) | nindent 4 }}
