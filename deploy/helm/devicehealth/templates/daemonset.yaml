{{- $privileges := .Values.privileges -}}
{{- $prometheus := .Values.prometheus -}}
{{- $waitFor := .Values.hostPaths.waitFor -}}
{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default (replace "+" "_" .Chart.AppVersion)) -}}
{{- $annotations := dict "checksum/config" (include (print .Template.BasePath "/configmap.yaml") . | sha256sum) -}}
{{- if and $prometheus.enabled (not $prometheus.podMonitor.enabled) -}}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString $prometheus.port)) -}}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "devicehealth.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "devicehealth.selector" . | nindent 6 }}
  # A collector with an invalid configuration exits within this time, which stops the rollout.
  minReadySeconds: 15
  updateStrategy:
    rollingUpdate: {maxUnavailable: {{ .Values.maxUnavailable }}}
  template:
    metadata:
      labels:
        {{- merge (include "devicehealth.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- mergeOverwrite $annotations .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- if (.Values.nodeCondition).enabled }}
      serviceAccountName: {{ include "devicehealth.name" . | quote }}
      automountServiceAccountToken: true
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      enableServiceLinks: false
      hostPID: {{ $privileges.hostPID }}
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "runtimeClassName" "tolerations" }}
      {{- with $value }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with $waitFor }}
      initContainers:
        - name: wait
          image: {{ quote $image }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          # The trap lets the pod stop at once, even if the shell is process 1.
          command: [sh, -c, 'trap "exit 1" TERM; echo "Waiting for $0 on the host."; until [ -e "$1" ]; do sleep 2; done', {{ quote . }}, {{ print "/wait/" (base .) | quote }}]
          resources:
            {{- toYaml $.Values.resources | nindent 12 }}
          securityContext: {runAsUser: 0, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: wait, mountPath: /wait, readOnly: true}
      {{- end }}
      containers:
        - name: collector
          image: {{ quote $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --config=/etc/devicehealth/config.yaml
            - --config=/etc/devicehealth/chart/chart.yaml
            - --config=/etc/devicehealth/chart/values.yaml
          env:
            # Sets host_name. Without it, the collector would report the pod's name as the host name.
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # Makes every GPU visible. The scheduler still counts the GPUs as free.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- if $privileges.mig }}
            - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
            {{- end }}
            {{- with .Values.otlp.endpoint }}
            - {name: OTLP_ENDPOINT, value: {{ quote . }}}
            {{- end }}
            {{- if $prometheus.enabled }}
            - {name: PROMETHEUS_LISTEN, value: ":{{ $prometheus.port }}"}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if $prometheus.enabled }}
          ports:
            - {name: metrics, containerPort: {{ $prometheus.port }}}
          {{- end }}
          {{- with .Values.livenessProbe }}
          livenessProbe:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- if $privileges.kernelLog }}
            privileged: true
            {{- else }}
            # Kubernetes always allows privilege escalation in a container that has CAP_SYS_ADMIN.
            allowPrivilegeEscalation: {{ $privileges.mig }}
            {{- $added := concat (ternary (list "SYS_ADMIN") list $privileges.mig) (ternary (list "SYS_PTRACE" "DAC_READ_SEARCH") list (eq $privileges.jobs true)) }}
            capabilities: {drop: [ALL]{{ with $added }}, add: [{{ join ", " . }}]{{ end }}}
            seccompProfile: {type: RuntimeDefault}
            {{- end }}
          # The host's /proc and /sys are not mounted: with hostPID, the container's /proc and /sys have the same content.
          volumeMounts:
            - {name: config, mountPath: /etc/devicehealth/chart, readOnly: true}
            - {name: state, mountPath: /var/lib/devicehealth}
            - {name: socket, mountPath: /run/devicehealth}
            {{- if $privileges.podResources }}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "devicehealth.name" . | quote }}}
        - name: state
          {{ include "devicehealth.directory" .Values.hostPaths.state }}
        - name: socket
          {{ include "devicehealth.directory" .Values.hostPaths.socket }}
        {{- if $privileges.podResources }}
        # Mount the directory, not the socket, because the kubelet creates a new socket when it restarts.
        - name: pod-resources
          hostPath:
            path: {{ print (required "hostPaths.kubelet is empty: set it to the kubelet's directory, or set privileges.podResources to false" .Values.hostPaths.kubelet) "/pod-resources" | clean | quote }}
            type: Directory
        {{- end }}
        {{- with $waitFor }}
        - name: wait
          {{ include "devicehealth.directory" (dir .) }}
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
