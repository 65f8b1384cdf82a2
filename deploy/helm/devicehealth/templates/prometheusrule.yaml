{{- if (.Values.prometheus.dcgmNames).enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "devicehealth.metadata" . | nindent 2 }}
    {{- with .Values.prometheus.dcgmNames.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "generated_dcgm_names.yml" | nindent 2 }}
{{- end }}
