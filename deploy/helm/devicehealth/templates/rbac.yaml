{{- if (.Values.nodeCondition).enabled }}
{{- $name := include "devicehealth.name" . }}
{{- $role := printf "%s:%s" .Release.Namespace $name -}}
# Helm keeps these three objects when it uninstalls the chart. It would delete them before the pods have stopped,
# and each pod's last write, which sets the condition to Unknown, would be refused.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "devicehealth.metadata" . | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "devicehealth.selector" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
rules:
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "devicehealth.selector" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: {{ quote $name }}}
{{- end }}
