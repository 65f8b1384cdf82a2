# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a sound node under full load raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="devicehealth", instance="a:9464"}', values: 1x30}
      - {series: 'device_health_watchdog_all_watched{host_name="a"}', values: 2x30}
      - {series: 'device_health_backend_up{host_name="a", device_health_backend="cuda"}', values: 1x30}
      - {series: 'device_health_backend_up{host_name="a", device_health_backend="kernel_log"}', values: 1x30}
      - {series: 'device_health_events_dropped_total{host_name="a"}', values: 7x30}
      - {series: 'hw_status{host_name="a", hw_id="GPU-0", hw_type="gpu", hw_state="ok"}', values: 1x30}
      - {series: 'hw_status{host_name="a", hw_id="GPU-0", hw_type="gpu", hw_state="failed"}', values: 0x30}
      - {series: 'hw_gpu_utilization_ratio{host_name="a", hw_id="GPU-0", hw_gpu_task="general"}', values: 1x30}
      - {series: 'device_health_score_ratio{host_name="a", hw_id="GPU-0"}', values: 0.45x30}
      - {series: 'device_health_status{host_name="a", hw_id="GPU-0", device_health_status="error"}', values: 1x30}
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="t", device_health_target_state="faulted"}', values: 0x30}
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="t", device_health_target_state="failed"}', values: 0x30}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[30m])", eval_time: 30m, exp_samples: []}

  - name: a failed GPU alerts at once and once, with its newest reason, on its own host
    interval: 10s
    input_series:
      - series: 'device_health_verdict{instance="g", host_name="a", hw_id="GPU-0", device_health_reason="unresponsive", device_health_action="none"}'
        values: _x2 1x4 stale
      - series: 'device_health_verdict{instance="g", host_name="a", hw_id="GPU-0", device_health_reason="lost", device_health_action="reboot_node"}'
        values: _x5 1x12
      - {series: 'hw_status{instance="g", host_name="a", hw_id="GPU-0", hw_state="failed"}', values: 0x4 1x6 0x5}
      - {series: 'device_health_verdict{host_name="a", hw_id="MIG-0", device_health_reason="lost", device_health_action="reboot_node"}', values: 1x18}
      - {series: 'hw_status{host_name="a", hw_id="MIG-0", hw_state="failed"}', values: 1x18}
      - {series: 'device_health_verdict{host_name="b", hw_id="GPU-0", device_health_reason="paused", device_health_action="none"}', values: 1x18}
      - {series: 'hw_status{host_name="b", hw_id="GPU-0", hw_state="failed"}', values: 0x18}
    alert_rule_test:
      - alertname: DeviceFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, host_name: a, hw_id: GPU-0, device_health_reason: lost, device_health_action: reboot_node}
            exp_annotations: {summary: GPU-0 on a has failed, reason: lost, action: Drain the node and reboot it.}
      - {alertname: DeviceFailed, eval_time: 2m}

  - name: lesser verdicts must last, and a node on two gateways alerts once
    interval: 1m
    input_series:
      - {series: 'device_health_verdict{instance="g1", cluster="c", host_name="a", hw_id="GPU-0", device_health_reason="power_brake", device_health_action="inspect"}', values: 1x9}
      - {series: 'device_health_verdict{instance="g2", cluster="c", host_name="a", hw_id="GPU-0", device_health_reason="power_brake", device_health_action="inspect"}', values: 1x9}
      - {series: 'hw_status{host_name="a", hw_id="GPU-0", hw_state="degraded"}', values: 1x9}
      - {series: 'device_health_verdict{host_name="a", hw_id="GPU-1", device_health_reason="recovery_requested", device_health_action="restart_workload"}', values: 1x9}
      - {series: 'hw_status{host_name="a", hw_id="GPU-1", hw_state="degraded"}', values: 1x9}
      - {series: 'device_health_verdict{host_name="a", hw_id="GPU-2", device_health_reason="unresponsive", device_health_action="none"}', values: 1x9}
      - {series: 'hw_status{host_name="a", hw_id="GPU-2", hw_state="degraded"}', values: 1 0 1 0x6}
      - {series: 'device_health_verdict{host_name="a", hw_id="GPU-3", device_health_reason="row_remap_pending", device_health_action="reset_device"}', values: 1x9}
      - {series: 'hw_status{host_name="a", hw_id="GPU-3", hw_state="predicted_failure"}', values: 1x9}
    alert_rule_test:
      - {alertname: DeviceDegraded, eval_time: 1m}
      - alertname: DeviceDegraded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, host_name: a, hw_id: GPU-0, device_health_reason: power_brake, device_health_action: inspect}
            exp_annotations:
              summary: GPU-0 on a is degraded
              reason: power_brake
              action: Run devicehealth status on the node, and check the part that it names.
          - exp_labels: {severity: warning, host_name: a, hw_id: GPU-1, device_health_reason: recovery_requested, device_health_action: restart_workload}
            exp_annotations: {summary: GPU-1 on a is degraded, reason: recovery_requested, action: Restart the job that was hit.}
      - {alertname: DeviceFailurePredicted, eval_time: 4m}
      - alertname: DeviceFailurePredicted
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: info, host_name: a, hw_id: GPU-3, device_health_reason: row_remap_pending, device_health_action: reset_device}
            exp_annotations:
              summary: GPU-3 on a needs attention when its job ends
              reason: row_remap_pending
              action: Drain the GPU, then run devicehealth pause, reset it, and run devicehealth resume.

  - name: spent attempts are a workload's or a device's
    interval: 1m
    input_series:
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="trainer", device_health_target_state="failed"}', values: 0 1}
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="device/GPU-0", device_health_target_state="failed"}', values: 0 1}
    alert_rule_test:
      - alertname: WorkloadFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, host_name: a, device_health_target_id: trainer}
            exp_annotations:
              summary: trainer on a has failed for good
              reason: Its restart attempts are spent.
              action: Read its permanent_failure event, mend the cause, and run devicehealth reset.
      - alertname: DeviceRecoveryFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, host_name: a, device_health_target_id: device/GPU-0}
            exp_annotations:
              summary: device/GPU-0 on a could not be recovered
              reason: Every step of health.recovery has been tried.
              action: Drain the node and reboot it, or mend the GPU and run devicehealth clear.

  - name: a fault lasts through restarts and a breaker that opens by itself, but maintenance is no fault
    interval: 1m
    input_series:
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="t", user_id="7", device_health_target_state="faulted"}', values: 1 0 1 0 1 0}
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="t", user_id="7", device_health_target_state="restarting"}', values: 0 1 0 1 0 1}
      - {series: 'device_health_watchdog_breaker{host_name="a", device_health_target_id="t", user_id="7", device_health_breaker_state="open"}', values: 0 0 1 0 1 0}
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="t", device_health_target_state="faulted"}', values: 1x240}
      - {series: 'device_health_watchdog_breaker{host_name="a", device_health_target_id="t", device_health_breaker_state="open"}', values: 1x240}
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="probe/cuda", device_health_target_state="faulted"}', values: 1x5}
    alert_rule_test:
      - {alertname: WorkloadFaulted, eval_time: 4m}
      - alertname: WorkloadFaulted
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, device_health_target_id: t, user_id: "7"}
            exp_annotations:
              summary: t on a is not making progress
              reason: It crashed, stalled, stopped answering or lost its GPU, and has not recovered.
              action: Read its fault event, or run devicehealth status on the node, and restart it.
      - {alertname: WorkloadBreakerOpen, eval_time: 3h}
      - alertname: WorkloadBreakerOpen
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: info, host_name: a, device_health_target_id: t}
            exp_annotations:
              summary: t on a will not be restarted
              reason: Its circuit breaker has been open for four hours.
              action: If the maintenance is over, run devicehealth reset.

  - name: counters alert on what is recent, through a restart of the collector
    interval: 1m
    input_series:
      - {series: 'device_health_watchdog_faults_total{host_name="a", device_health_target_id="often"}', values: 0x9 1x9 2x9 0x9 1x9 2x90}
      - {series: 'device_health_watchdog_faults_total{host_name="a", device_health_target_id="seldom"}', values: 9x29 10x29 11x80}
      - {series: 'device_health_events_dropped_total{host_name="a"}', values: 0x9 5x30}
    alert_rule_test:
      - alertname: WorkloadFlapping
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, device_health_target_id: often}
            exp_annotations:
              summary: often on a keeps faulting
              reason: About 4 faults in the last hour.
              action: Read its fault events. If they are stalls that end by themselves, raise its stall_timeout.
      - {alertname: WorkloadFlapping, eval_time: 2h}
      - alertname: DeviceHealthEventsDropped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a}
            exp_annotations:
              summary: a is losing events
              reason: The backend refused them for good, or was away until the queue was full.
              action: Read the collector's log, and check that its OTLP endpoint takes logs.
      - {alertname: DeviceHealthEventsDropped, eval_time: 30m}

  - name: a silent host alerts for a day, and one that comes back elsewhere does not
    interval: 1m
    input_series:
      - {series: 'device_health_watchdog_all_watched{instance="g1", host_name="gone"}', values: 1x5 stale}
      - {series: 'device_health_watchdog_all_watched{instance="g1", pod="old", host_name="moved"}', values: 1x5 stale}
      - {series: 'device_health_watchdog_all_watched{instance="g2", pod="new", host_name="moved"}', values: _x7 1x1500}
    alert_rule_test:
      - {alertname: DeviceHealthHostSilent, eval_time: 7m}
      - alertname: DeviceHealthHostSilent
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: gone}
            exp_annotations:
              summary: gone has stopped reporting
              reason: Nothing has come from it for 3m 0s.
              action: Check the node, its collector and the way from there. If it was retired, silence this for a day.
      - {alertname: DeviceHealthHostSilent, eval_time: 24h10m}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="DeviceHealthHostSilent"})', eval_time: 24h, exp_samples: [{labels: "{}", value: 1}]}

  - name: nothing has ever come
    interval: 1m
    input_series:
      - {series: 'up{job="devicehealth", instance="a:9464"}', values: 0x5}
      - {series: 'up{job="other", instance="a:9100"}', values: 0x5}
    alert_rule_test:
      - alertname: DeviceHealthScrapeFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: devicehealth, instance: "a:9464"}
            exp_annotations:
              summary: a:9464 cannot be scraped
              reason: The collector is down, out of reach, or slower than the scrape's timeout.
              action: Read the error on Prometheus's page of targets, and check the collector's PROMETHEUS_LISTEN.
      - alertname: DeviceHealthNoData
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No host reports device health
              reason: Prometheus has no current series from the receiver, so no other alert can fire.
              action: Check the scrape configuration and the gateways.

  - name: blind spots alert once they outlast a pause, but a sleeping GPU is none
    interval: 1m
    input_series:
      - {series: 'device_health_backend_up{host_name="a", device_health_backend="cuda"}', values: 0x15}
      - {series: 'device_health_backend_up{host_name="a", device_health_backend="kernel_log"}', values: 0x15}
      - {series: 'device_health_verdict{host_name="a", hw_id="GPU-0", device_health_reason="driver_mismatch", device_health_action="none"}', values: 1x15}
      - {series: 'hw_status{host_name="a", hw_id="GPU-0", hw_type="gpu", hw_state="ok"}', values: 0x15}
      - {series: 'device_health_verdict{host_name="b", hw_id="GPU-0", device_health_reason="suspended", device_health_action="none"}', values: 1x15}
      - {series: 'hw_status{host_name="b", hw_id="GPU-0", hw_type="gpu", hw_state="ok"}', values: 0x15}
      - {series: 'device_health_verdict{host_name="c", hw_id="GPU-0", device_health_reason="lost", device_health_action="reboot_node"}', values: 1x15}
      - {series: 'hw_status{host_name="c", hw_id="GPU-0", hw_type="gpu", hw_state="ok"}', values: 0x15}
      - {series: 'hw_status{host_name="c", hw_id="GPU-0", hw_type="gpu", hw_state="failed"}', values: 1x15}
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="t", device_health_target_state="unknown"}', values: 1x15}
    alert_rule_test:
      - {alertname: DeviceHealthBackendDown, eval_time: 11m}
      - {alertname: DeviceUnknown, eval_time: 11m}
      - alertname: DeviceHealthBackendDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, device_health_backend: cuda}
            exp_annotations:
              summary: The cuda backend on a is down
              reason: What it reads is absent, hung or of the wrong version, or the collector may not open it.
              action: Run devicehealth doctor on the node.
      - alertname: DeviceUnknown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, hw_id: GPU-0, device_health_reason: driver_mismatch, device_health_action: none}
            exp_annotations:
              summary: GPU-0 on a is out of sight
              reason: driver_mismatch
              action: Run devicehealth doctor on the node, or devicehealth resume if it is paused.
      - alertname: WorkloadUnknown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, device_health_target_id: t}
            exp_annotations:
              summary: t on a is out of sight
              reason: Its progress cannot be read, or its process is stopped, so a hang would go unseen.
              action: Read the collector's log, which names the source.
      - alertname: DeviceHealthKernelLogUnread
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info, host_name: a, device_health_backend: kernel_log}
            exp_annotations:
              summary: The kernel log of a is not read
              reason: The collector cannot open it, so the errors that only the kernel tells of go unseen.
              action: "Run devicehealth doctor on the node, or set kernel_log: {enabled: false}."
