# Alerts on verdicts, on the watchdog and on silence. None is on load or on the score, which load lowers.
# They drop `instance` and `job`, so a node that moves to another gateway keeps its alerts.
groups:
  # A MIG instance has its GPU's verdict, so only the GPU alerts.
  - name: devicehealth.verdicts
    rules:
      # An exporter serves a device's last reason for 30 s beside its new one. The other rules
      # wait that out. This one cannot wait, and takes the reason with the fewest samples.
      - alert: DeviceFailed
        expr: |
          bottomk by (host_name, hw_id) (1,
            max without (instance, job) (count_over_time(device_health_verdict[2m]) and device_health_verdict)
          )
          and on (host_name, hw_id) hw_status{hw_state="failed", hw_id!~"MIG-.+"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hw_id }} on {{ $labels.host_name }} has failed"
          reason: &reason "{{ $labels.device_health_reason }}"
          action: &action >-
            {{ $action := $labels.device_health_action -}}
            {{ if eq $action "reboot_node" }}Drain the node and reboot it.
            {{- else if eq $action "reset_device" }}Drain the GPU, then run devicehealth pause, reset it, and run devicehealth resume.
            {{- else if eq $action "restart_workload" }}Restart the job that was hit.
            {{- else }}Run devicehealth status on the node, and check the part that it names.
            {{- end }}

      - alert: DeviceDegraded
        expr: |
          max without (instance, job) (device_health_verdict)
          and on (host_name, hw_id) hw_status{hw_state="degraded", hw_id!~"MIG-.+"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hw_id }} on {{ $labels.host_name }} is degraded"
          reason: *reason
          action: *action

      - alert: DeviceFailurePredicted
        expr: |
          max without (instance, job) (device_health_verdict)
          and on (host_name, hw_id) hw_status{hw_state="predicted_failure", hw_id!~"MIG-.+"} == 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.hw_id }} on {{ $labels.host_name }} needs attention when its job ends"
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
          reason: Every step of health.recovery has been tried.
          action: Drain the node and reboot it, or mend the GPU and run devicehealth clear.

  # Targets named probe/ and device/ are the receiver's own. A user's job has the label user_id, to route by.
  - name: devicehealth.watchdog
    rules:
      - alert: WorkloadFailed
        expr: |
          max without (instance, job, device_health_target_state) (
            device_health_watchdog_state{device_health_target_state="failed", device_health_target_id!~"(probe|device)/.+"}
          ) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} has failed for good"
          reason: Its restart attempts are spent.
          action: Read its permanent_failure event, mend the cause, and run devicehealth reset.

      # A breaker that stays open was tripped for maintenance: one that opens by itself allows a trial after 30 s.
      - alert: WorkloadFaulted
        expr: |
          max without (instance, job, device_health_target_state) (
            device_health_watchdog_state{device_health_target_state=~"faulted|restarting", device_health_target_id!~"(probe|device)/.+"}
          ) == 1
          unless on (host_name, device_health_target_id, user_id)
            min_over_time(device_health_watchdog_breaker{device_health_breaker_state="open"}[2m]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} is not making progress"
          reason: It crashed, stalled, stopped answering or lost its GPU, and has not recovered.
          action: Read its fault event, or run devicehealth status on the node, and restart it.

      - alert: WorkloadFlapping
        expr: |
          max without (instance, job) (
            increase(device_health_watchdog_faults_total{device_health_target_id!~"(probe|device)/.+"}[1h])
          ) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} keeps faulting"
          reason: 'About {{ printf "%.0f" $value }} faults in the last hour.'
          action: Read its fault events. If they are stalls that end by themselves, raise its stall_timeout.

      - alert: WorkloadBreakerOpen
        expr: |
          max without (instance, job, device_health_breaker_state) (
            device_health_watchdog_breaker{device_health_breaker_state="open"}
          ) == 1
        for: 4h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} will not be restarted"
          reason: Its circuit breaker has been open for four hours.
          action: If the maintenance is over, run devicehealth reset.

  - name: devicehealth.silence
    rules:
      # Remembers each host for a day at the cost of one series. A day's range would read every sample of it each time.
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
          reason: "Nothing has come from it for {{ humanizeDuration $value }}."
          action: Check the node, its collector and the way from there. If it was retired, silence this for a day.

      - alert: DeviceHealthScrapeFailing
        expr: up{job="devicehealth"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          reason: The collector is down, out of reach, or slower than the scrape's timeout.
          action: Read the error on Prometheus's page of targets, and check the collector's PROMETHEUS_LISTEN.

      - alert: DeviceHealthNoData
        expr: absent(device_health_watchdog_all_watched)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No host reports device health
          reason: Prometheus has no current series from the receiver, so no other alert can fire.
          action: Check the scrape configuration and the gateways.

      # This and the next outlast a pause, which is 10 minutes unless it says otherwise.
      - alert: DeviceHealthBackendDown
        expr: max without (instance, job) (device_health_backend_up{device_health_backend!="kernel_log"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.device_health_backend }} backend on {{ $labels.host_name }} is down"
          reason: What it reads is absent, hung or of the wrong version, or the collector may not open it.
          action: Run devicehealth doctor on the node.

      - alert: DeviceUnknown
        expr: |
          max without (instance, job) (device_health_verdict{device_health_reason!="suspended"})
          and on (host_name, hw_id) max by (host_name, hw_id) (hw_status{hw_type="gpu", hw_id!~"MIG-.+"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hw_id }} on {{ $labels.host_name }} is out of sight"
          reason: *reason
          action: Run devicehealth doctor on the node, or devicehealth resume if it is paused.

      - alert: WorkloadUnknown
        expr: |
          max without (instance, job, device_health_target_state) (
            device_health_watchdog_state{device_health_target_state="unknown", device_health_target_id!~"(probe|device)/.+"}
          ) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device_health_target_id }} on {{ $labels.host_name }} is out of sight"
          reason: Its progress cannot be read, or its process is stopped, so a hang would go unseen.
          action: Read the collector's log, which names the source.

      - alert: DeviceHealthKernelLogUnread
        expr: max without (instance, job) (device_health_backend_up{device_health_backend="kernel_log"}) == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The kernel log of {{ $labels.host_name }} is not read"
          reason: The collector cannot open it, so the errors that only the kernel tells of go unseen.
          action: "Run devicehealth doctor on the node, or set kernel_log: {enabled: false}."

      - alert: DeviceHealthEventsDropped
        expr: max without (instance, job) (increase(device_health_events_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host_name }} is losing events"
          reason: The backend refused them for good, or was away until the queue was full.
          action: Read the collector's log, and check that its OTLP endpoint takes logs.
