{{- define "devicehealth.name" -}}
{{ ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "devicehealth.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "devicehealth.metadata" -}}
name: {{ include "devicehealth.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "devicehealth.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A hostPath volume, or an emptyDir volume if the path is empty. */}}
{{- define "devicehealth.directory" -}}
{{ if . }}hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}{{ else }}emptyDir: {}{{ end }}
{{- end }}
