{{- if .Values.prometheus.podMonitor.enabled }}
{{- if not .Values.prometheus.enabled }}
{{- fail "prometheus.podMonitor has nothing to scrape: set prometheus.enabled to true" }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "devicehealth.metadata" . | nindent 2 }}
    {{- with .Values.prometheus.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "devicehealth.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: 10s
      # The alert rules need this job name. They also need labels that stay the same when a pod is
      # replaced, or they would report that the host has stopped reporting.
      relabelings:
        - {action: replace, targetLabel: job, replacement: devicehealth}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        - {action: labeldrop, regex: container|endpoint|namespace|pod}
{{- end }}
