# Alerts on device verdicts, watchdog targets and missing data. No alert depends on load, or on the score,
# because load lowers the score. The rules drop the labels `instance` and `job`, so that a node keeps
# its alerts when it moves to another gateway.
groups:
  # These rules cover GPUs, processors, NVSwitches and RDMA ports. A port's id starts with rdma-.
  # A MIG instance has the same verdict as its GPU, so only the GPU raises an alert.
  - name: devicehealth.verdicts
    rules:
      # When a device's reason changes, the exporter serves both the old and the new reason for 30 s.
      # The other rules wait longer than that. This rule must fire at once, so it picks the newest
      # reason, which is the series with the fewest samples.
      - alert: DeviceFailed
        expr: |
          bottomk by (host_name, hw_id) (1,
            max without (instance, job) (count_over_time(device_health_verdict[2m]) and device_health_verdict)
          )
          and on (host_name, hw_id) hw_status{hw_state="failed", hw_id!~"MIG-.+"} == 1
        labels: {severity: critical}
        annotations:
          # For example: "Xid 79 on GPU 3 of node-a: the device has failed", or "GPU 3 on node-a is degraded".
          summary: &summary >-
            {{ $series := printf "host_name=%q, hw_id=%q" $labels.host_name $labels.hw_id -}}
            {{ $device := $labels.hw_id -}}
            {{ range printf "device_health_info{%s, device_health_backend='cuda', device_health_index!=''}" $series | query -}}
            {{ $device = print "GPU " .Labels.device_health_index }}
            {{- end -}}
            {{ with $labels.device_health_error_code -}}
            {{ if match "^[0-9]+$" . }}Xid {{ . }}{{ else if match "^sxid_" . }}{{ reReplaceAll "sxid_" "SXid " . }}{{ else }}Error {{ . }}{{ end }}
            on {{ $device }} of {{ $labels.host_name }}: the device
            {{- else }}{{ $device }} on {{ $labels.host_name }}{{ end }}
            {{ if printf "hw_status{%s, hw_state='failed'} == 1" $series | query }}has failed
            {{- else if printf "hw_status{%s, hw_state='degraded'} == 1" $series | query }}is degraded
            {{- else }}may fail soon and needs attention after its current job{{ end }}
          reason: &reason "{{ $labels.device_health_reason }}"
          action: &action >-
            {{ $action := $labels.device_health_action -}}
            {{ if eq $action "reboot_node" }}Drain the node and reboot it.
            {{- else if eq $labels.device_health_reason "recurring" }}The device keeps failing. Read devicehealth events on the node, repair or replace it, and run devicehealth clear.
            {{- else if eq $labels.device_health_reason "test_failed" }}Drain the GPU, and repair or replace it. Then run devicehealth test --level full --clear.
            {{- else if match "^rdma-" $labels.hw_id }}Run devicehealth status on the node. Check the port's cable, its card and the switch at the other end.
            {{- else if eq $action "reset_device" }}
            {{- if printf "hw_status{host_name=%q, hw_id=%q, hw_type='network'}" $labels.host_name $labels.hw_id | query -}}
            This is an NVSwitch. Drain the node. Then reset all its GPUs and NVSwitches together, or reboot it.
            {{- else }}Drain the GPU. Then run devicehealth pause, reset the GPU, and run devicehealth resume.
            {{- end }}
            {{- else if eq $action "restart_workload" }}Restart the affected job.
            {{- else }}Run devicehealth status on the node, and check the hardware that the REASON column points to.
            {{- end }}

      - alert: DeviceDegraded
        expr: |
          max without (instance, job) (device_health_verdict)
          and on (host_name, hw_id) hw_status{hw_state="degraded", hw_id!~"MIG-.+"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: *summary
          reason: *reason
          action: *action

      - alert: DeviceFailurePredicted
        expr: |
          max without (instance, job) (device_health_verdict)
          and on (host_name, hw_id) hw_status{hw_state="predicted_failure", hw_id!~"MIG-.+"} == 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: *summary
          reason: *reason
          action: *action

      - alert: DeviceRecoveryFailed
        expr: |
          max without (instance, job, device_health_target_state) (
            device_health_watchdog_state{device_health_target_state="failed", device_health_target_id=~"device/.+", user_id=""}
          ) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} could not be recovered"
          reason: Every step of health.recovery has failed.
          action: Drain the node and reboot it, or repair the GPU and run devicehealth clear.

  # Targets whose ids start with probe/ or device/ belong to the receiver itself.
  # A job that a user registered has the label user_id, which you can route by.
  - name: devicehealth.watchdog
    rules:
      - alert: WorkloadFailed
        expr: |
          max without (instance, job, device_health_target_state) (
            device_health_watchdog_state{device_health_target_state="failed", device_health_target_id!~"(probe|device)/.+"}
          ) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} has failed permanently"
          reason: The workload has used all its restart attempts.
          action: Read the workload's permanent_failure event, fix the cause, and run devicehealth reset.

      # A breaker that stays open for 2 minutes was opened by an operator for maintenance, so it suppresses
      # this alert. A breaker that opens automatically allows a new attempt after 30 s.
      # A job that has ended with a fault keeps the state faulted, but is not expected to make progress.
      - alert: WorkloadFaulted
        expr: |
          max without (instance, job, device_health_target_state) (
            device_health_watchdog_state{device_health_target_state=~"faulted|restarting", device_health_target_id!~"(probe|device)/.+"}
          ) == 1
          unless on (host_name, device_health_target_id, user_id)
            min_over_time(device_health_watchdog_breaker{device_health_breaker_state="open"}[2m]) == 1
          unless on (host_name, device_health_target_id, user_id) device_health_watchdog_ended == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} is not making progress"
          reason: The workload crashed, stalled, stopped responding or lost its GPU, and has not recovered.
          action: Find the cause in the fault event or with devicehealth status on the node. Then restart the workload.

      # This is only for jobs in the configuration. The exit status of a user's own job is that user's concern.
      - alert: WorkloadEndedWithFault
        expr: |
          max without (instance, job) (device_health_watchdog_ended{user_id=""}) == 1
          unless on (host_name, device_health_target_id, user_id)
            min_over_time(device_health_watchdog_breaker{device_health_breaker_state="open"}[2m]) == 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} has ended with a fault"
          reason: The job is no longer running, did not succeed, and has no restart configured.
          action: Find the cause in the fault event. Then run the job again.

      - alert: WorkloadFlapping
        expr: |
          max without (instance, job) (
            increase(device_health_watchdog_faults_total{device_health_target_id!~"(probe|device)/.+"}[1h])
          ) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} has repeated faults"
          reason: 'About {{ printf "%.0f" $value }} faults in the last hour.'
          action: Read the workload's fault events. If they are stalls that end without a restart, raise its stall_timeout.

      - alert: WorkloadBreakerOpen
        expr: |
          max without (instance, job, device_health_breaker_state) (
            device_health_watchdog_breaker{device_health_breaker_state="open"}
          ) == 1
        for: 4h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} will not be restarted"
          reason: The workload's circuit breaker has been open for four hours.
          action: If the maintenance is over, run devicehealth reset.

  - name: devicehealth.jobs
    rules:
      # A host cannot see that a Slurm job's ranks wait for a checkpoint on another host.
      - alert: JobStalled
        expr: |
          max without (instance, job, device_health_job_state) (device_health_job_state{device_health_job_state="stalled"}) == 1
          unless on (slurm_job_id) device_health_job_state{device_health_job_state="working", slurm_job_id!=""} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.device_health_job_id }} of {{ $labels.user_name }} on {{ $labels.host_name }} has stalled"
          reason: A GPU of the job is busy on little power, and nothing advances. Its ranks probably wait for one that hangs.
          action: "Read the suspect in the job's stall event, or run devicehealth explain --job {{ $labels.device_health_job_id }} on the node."

  - name: devicehealth.silence
    rules:
      # Records when each host last reported, for 24 hours, in one series per host. A [24h] range query
      # would instead read a whole day of samples at every evaluation.
      - record: host_name:device_health_last_seen:seconds
        expr: |
          max without (instance, job) (timestamp(device_health_watchdog_all_watched))
          or on (host_name) last_over_time(host_name:device_health_last_seen:seconds[15m]) > time() - 24 * 3600

      - alert: DeviceHealthHostSilent
        expr: |
          time() - host_name:device_health_last_seen:seconds
          unless on (host_name) device_health_watchdog_all_watched
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host_name }} has stopped reporting"
          reason: "No metrics have arrived from this host for {{ humanizeDuration $value }}."
          action: Check the node, its collector, the network and any gateway. If the node was removed on purpose, silence this alert for a day.

      - alert: DeviceHealthScrapeFailing
        expr: up{job="devicehealth"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          reason: The collector is down, unreachable, or slower than the scrape timeout.
          action: Read the error on the Targets page of Prometheus, and check the collector's PROMETHEUS_LISTEN.

      - alert: DeviceHealthNoData
        expr: absent(device_health_watchdog_all_watched)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No host is reporting device health
          reason: Prometheus has no current series from the receiver, so no other alert can fire.
          action: Check the scrape configuration and the gateways.

      # This rule and the next wait longer than devicehealth pause, which lasts 10 minutes by default.
      - alert: DeviceHealthBackendDown
        expr: max without (instance, job) (device_health_backend_up{device_health_backend!="kernel_log"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.device_health_backend }} backend on {{ $labels.host_name }} is down"
          reason: The driver or service that this backend reads is missing, hung or the wrong version, or the collector has no access to it.
          action: Run devicehealth doctor on the node.

      - alert: DeviceUnknown
        expr: |
          max without (instance, job) (device_health_verdict{device_health_reason!="suspended"})
          and on (host_name, hw_id) max by (host_name, hw_id) (hw_status{hw_type=~"gpu|network", hw_id!~"MIG-.+"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hw_id }} on {{ $labels.host_name }} cannot be read"
          reason: *reason
          action: Run devicehealth doctor on the node. If the reason is paused, run devicehealth resume.

      - alert: WorkloadUnknown
        expr: |
          max without (instance, job, device_health_target_state) (
            device_health_watchdog_state{device_health_target_state="unknown", device_health_target_id!~"(probe|device)/.+"}
          ) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} cannot be monitored"
          reason: The workload's progress cannot be read, or its process is stopped, so a hang would not be detected.
          action: Read the collector's log to see which progress source cannot be read.

      - alert: DeviceHealthKernelLogUnread
        expr: max without (instance, job) (device_health_backend_up{device_health_backend="kernel_log"}) == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The kernel log of {{ $labels.host_name }} cannot be read"
          reason: The collector cannot open the kernel log, so errors that only the kernel reports are not detected.
          action: "Run devicehealth doctor on the node, or set kernel_log: {enabled: false}."

      - alert: DeviceHealthEventsDropped
        expr: max without (instance, job) (increase(device_health_events_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host_name }} is losing events"
          reason: The OTLP endpoint rejected the events permanently, or was unreachable until the queue was full.
          action: Read the collector's log, and check that its OTLP endpoint accepts logs.

      - alert: DeviceHealthProblem
        expr: max without (instance, job) (device_health_problems{device_health_problem_kind=~"storage|limit|permission|kubernetes"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The collector on {{ $labels.host_name }} has a {{ $labels.device_health_problem_kind }} problem"
          reason: The collector cannot store its state, has reached a limit of its own, lacks a permission, or cannot publish the node condition.
          action: Run devicehealth doctor on the node.
