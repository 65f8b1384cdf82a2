# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy node under full load raises no alert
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

  - name: a failed GPU raises one alert immediately, with its newest reason, for its own host only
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

  - name: an alert names the error, the GPU's index, and what to do after a failed test or repeated failures
    interval: 1m
    input_series:
      - {series: 'device_health_verdict{host_name="a", hw_id="GPU-x", device_health_reason="lost", device_health_action="reboot_node", device_health_error_code="79"}', values: 1x3}
      - {series: 'device_health_info{host_name="a", hw_id="GPU-x", device_health_backend="cuda", device_health_index="3", hw_driver_version="old"}', values: 1x3}
      - {series: 'device_health_info{host_name="a", hw_id="GPU-x", device_health_backend="cuda", device_health_index="3", hw_driver_version="new"}', values: 1x3}
      - {series: 'hw_status{host_name="a", hw_id="GPU-x", hw_state="failed"}', values: 1x3}
      - {series: 'device_health_verdict{host_name="b", hw_id="GPU-x", device_health_reason="test_failed", device_health_action="inspect"}', values: 1x3}
      - {series: 'device_health_info{host_name="b", hw_id="GPU-x", device_health_backend="cuda", device_health_index="0"}', values: 1x3}
      - {series: 'hw_status{host_name="b", hw_id="GPU-x", hw_state="failed"}', values: 1x3}
      - {series: 'device_health_verdict{host_name="c", hw_id="switch", device_health_reason="device_error", device_health_action="reboot_node", device_health_error_code="sxid_20034"}', values: 1x3}
      - {series: 'hw_status{host_name="c", hw_id="switch", hw_state="failed"}', values: 1x3}
      - {series: 'device_health_verdict{host_name="c", hw_id="amd", device_health_reason="recurring", device_health_action="inspect", device_health_error_code="amd_lost"}', values: 1x3}
      - {series: 'hw_status{host_name="c", hw_id="amd", hw_state="degraded"}', values: 1x3}
    alert_rule_test:
      - alertname: DeviceFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, host_name: a, hw_id: GPU-x, device_health_reason: lost, device_health_action: reboot_node, device_health_error_code: "79"}
            exp_annotations: {summary: "Xid 79 on GPU 3 of a: the device has failed", reason: lost, action: Drain the node and reboot it.}
          - exp_labels: {severity: critical, host_name: b, hw_id: GPU-x, device_health_reason: test_failed, device_health_action: inspect}
            exp_annotations:
              summary: GPU 0 on b has failed
              reason: test_failed
              action: Drain the GPU, and repair or replace it. Then run devicehealth test --level full --clear.
          - exp_labels: {severity: critical, host_name: c, hw_id: switch, device_health_reason: device_error, device_health_action: reboot_node, device_health_error_code: sxid_20034}
            exp_annotations: {summary: "SXid 20034 on switch of c: the device has failed", reason: device_error, action: Drain the node and reboot it.}
      - alertname: DeviceDegraded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: c, hw_id: amd, device_health_reason: recurring, device_health_action: inspect, device_health_error_code: amd_lost}
            exp_annotations:
              summary: "Error amd_lost on amd of c: the device is degraded"
              reason: recurring
              action: The device keeps failing. Read devicehealth events on the node, repair or replace it, and run devicehealth clear.

  - name: ports and switches raise the same alerts as GPUs, with actions that fit them
    interval: 1m
    input_series:
      - {series: 'device_health_verdict{host_name="a", hw_id="rdma-0000:1b:00.0-1", device_health_reason="port_down", device_health_action="inspect"}', values: 1x15}
      - {series: 'hw_status{host_name="a", hw_id="rdma-0000:1b:00.0-1", hw_type="network", hw_state="failed"}', values: 1x15}
      - {series: 'device_health_verdict{host_name="a", hw_id="0000:05:00.0", device_health_reason="device_error", device_health_action="reset_device"}', values: 1x15}
      - {series: 'hw_status{host_name="a", hw_id="0000:05:00.0", hw_type="network", hw_state="failed"}', values: 1x15}
      - {series: 'device_health_verdict{host_name="a", hw_id="rdma-rxe0-1", device_health_reason="port_slow", device_health_action="inspect"}', values: 1x15}
      - {series: 'hw_status{host_name="a", hw_id="rdma-rxe0-1", hw_type="network", hw_state="degraded"}', values: 1x15}
      - {series: 'device_health_verdict{host_name="a", hw_id="rdma-rxe1-1", device_health_reason="not_read", device_health_action="none"}', values: 1x15}
      - {series: 'hw_status{host_name="a", hw_id="rdma-rxe1-1", hw_type="network", hw_state="ok"}', values: 0x15}
      # This port comes up five minutes after a boot.
      - {series: 'device_health_verdict{host_name="b", hw_id="rdma-rxe0-1", device_health_reason="port_down", device_health_action="none"}', values: 1x5 stale}
      - {series: 'hw_status{host_name="b", hw_id="rdma-rxe0-1", hw_type="network", hw_state="ok"}', values: 0x5 1x9}
    alert_rule_test:
      - alertname: DeviceFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, host_name: a, hw_id: "rdma-0000:1b:00.0-1", device_health_reason: port_down, device_health_action: inspect}
            exp_annotations:
              summary: rdma-0000:1b:00.0-1 on a has failed
              reason: port_down
              action: &port Run devicehealth status on the node. Check the port's cable, its card and the switch at the other end.
          - exp_labels: {severity: critical, host_name: a, hw_id: "0000:05:00.0", device_health_reason: device_error, device_health_action: reset_device}
            exp_annotations:
              summary: 0000:05:00.0 on a has failed
              reason: device_error
              action: This is an NVSwitch. Drain the node. Then reset all its GPUs and NVSwitches together, or reboot it.
      - alertname: DeviceDegraded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, hw_id: rdma-rxe0-1, device_health_reason: port_slow, device_health_action: inspect}
            exp_annotations: {summary: rdma-rxe0-1 on a is degraded, reason: port_slow, action: *port}
      - alertname: DeviceUnknown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, hw_id: rdma-rxe1-1, device_health_reason: not_read, device_health_action: none}
            exp_annotations:
              summary: rdma-rxe1-1 on a cannot be read
              reason: not_read
              action: Run devicehealth doctor on the node. If the reason is paused, run devicehealth resume.

  - name: milder verdicts alert only after a delay, and a node on two gateways raises one alert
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
              action: Run devicehealth status on the node, and check the hardware that the REASON column points to.
          - exp_labels: {severity: warning, host_name: a, hw_id: GPU-1, device_health_reason: recovery_requested, device_health_action: restart_workload}
            exp_annotations: {summary: GPU-1 on a is degraded, reason: recovery_requested, action: Restart the affected job.}
      - {alertname: DeviceFailurePredicted, eval_time: 4m}
      - alertname: DeviceFailurePredicted
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: info, host_name: a, hw_id: GPU-3, device_health_reason: row_remap_pending, device_health_action: reset_device}
            exp_annotations:
              summary: GPU-3 on a may fail soon and needs attention after its current job
              reason: row_remap_pending
              action: Drain the GPU. Then run devicehealth pause, reset the GPU, and run devicehealth resume.

  - name: a permanent failure raises different alerts for a workload and a device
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
              summary: trainer on a has failed permanently
              reason: The workload has used all its restart attempts.
              action: Read the workload's permanent_failure event, fix the cause, and run devicehealth reset.
      - alertname: DeviceRecoveryFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, host_name: a, device_health_target_id: device/GPU-0}
            exp_annotations:
              summary: device/GPU-0 on a could not be recovered
              reason: Every step of health.recovery has failed.
              action: Drain the node and reboot it, or repair the GPU and run devicehealth clear.

  - name: a fault alerts despite restarts and an automatically opened breaker, but not during maintenance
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
              reason: The workload crashed, stalled, stopped responding or lost its GPU, and has not recovered.
              action: Find the cause in the fault event or with devicehealth status on the node. Then restart the workload.
      - {alertname: WorkloadBreakerOpen, eval_time: 3h}
      - alertname: WorkloadBreakerOpen
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: info, host_name: a, device_health_target_id: t}
            exp_annotations:
              summary: t on a will not be restarted
              reason: The workload's circuit breaker has been open for four hours.
              action: If the maintenance is over, run devicehealth reset.

  - name: a job that has ended is not expected to make progress, and only a configured one raises an alert
    interval: 1m
    input_series:
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="t", user_id="7", device_health_target_state="faulted"}', values: 1x10}
      - {series: 'device_health_watchdog_ended{host_name="a", device_health_target_id="t", user_id="7"}', values: 1x10}
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="t", device_health_target_state="faulted"}', values: 1x10}
      - {series: 'device_health_watchdog_ended{host_name="a", device_health_target_id="t"}', values: 1x10}
      - {series: 'device_health_watchdog_state{host_name="a", device_health_target_id="t", user_id="8", device_health_target_state="faulted"}', values: 1x10}
    alert_rule_test:
      - alertname: WorkloadFaulted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, device_health_target_id: t, user_id: "8"}
            exp_annotations:
              summary: t on a is not making progress
              reason: The workload crashed, stalled, stopped responding or lost its GPU, and has not recovered.
              action: Find the cause in the fault event or with devicehealth status on the node. Then restart the workload.
      - alertname: WorkloadEndedWithFault
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: info, host_name: a, device_health_target_id: t}
            exp_annotations:
              summary: t on a has ended with a fault
              reason: The job is no longer running, did not succeed, and has no restart configured.
              action: Find the cause in the fault event. Then run the job again.

  - name: counters alert on recent increases only, even across a collector restart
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
              summary: often on a has repeated faults
              reason: About 4 faults in the last hour.
              action: Read the workload's fault events. If they are stalls that end without a restart, raise its stall_timeout.
      - {alertname: WorkloadFlapping, eval_time: 2h}
      - alertname: DeviceHealthEventsDropped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a}
            exp_annotations:
              summary: a is losing events
              reason: The OTLP endpoint rejected the events permanently, or was unreachable until the queue was full.
              action: Read the collector's log, and check that its OTLP endpoint accepts logs.
      - {alertname: DeviceHealthEventsDropped, eval_time: 30m}

  - name: a lasting problem of the collector alerts, but a user at a limit does not
    interval: 1m
    input_series:
      - {series: 'device_health_problems{host_name="a", device_health_problem_kind="storage"}', values: 1x20}
      - {series: 'device_health_problems{host_name="a", device_health_problem_kind="user_limit"}', values: 1x20}
      - {series: 'device_health_problems{host_name="a", device_health_problem_kind="limit"}', values: 1x5 0x15}
    alert_rule_test:
      - alertname: DeviceHealthProblem
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, device_health_problem_kind: storage}
            exp_annotations:
              summary: The collector on a has a storage problem
              reason: The collector cannot store its state, has reached a limit of its own, lacks a permission, or cannot publish the node condition.
              action: Run devicehealth doctor on the node.

  - name: a host that stops reporting alerts for a day, but a host that moves to another gateway does not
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
              reason: No metrics have arrived from this host for 3m 0s.
              action: Check the node, its collector, the network and any gateway. If the node was removed on purpose, silence this alert for a day.
      - {alertname: DeviceHealthHostSilent, eval_time: 24h10m}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="DeviceHealthHostSilent"})', eval_time: 24h, exp_samples: [{labels: "{}", value: 1}]}

  - name: no host has ever reported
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
              reason: The collector is down, unreachable, or slower than the scrape timeout.
              action: Read the error on the Targets page of Prometheus, and check the collector's PROMETHEUS_LISTEN.
      - alertname: DeviceHealthNoData
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No host is reporting device health
              reason: Prometheus has no current series from the receiver, so no other alert can fire.
              action: Check the scrape configuration and the gateways.

  - name: unreadable sources alert after more than the length of a pause, but a suspended GPU does not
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
              reason: The driver or service that this backend reads is missing, hung or the wrong version, or the collector has no access to it.
              action: Run devicehealth doctor on the node.
      - alertname: DeviceUnknown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, hw_id: GPU-0, device_health_reason: driver_mismatch, device_health_action: none}
            exp_annotations:
              summary: GPU-0 on a cannot be read
              reason: driver_mismatch
              action: Run devicehealth doctor on the node. If the reason is paused, run devicehealth resume.
      - alertname: WorkloadUnknown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, device_health_target_id: t}
            exp_annotations:
              summary: t on a cannot be monitored
              reason: The workload's progress cannot be read, or its process is stopped, so a hang would not be detected.
              action: Read the collector's log to see which progress source cannot be read.
      - alertname: DeviceHealthKernelLogUnread
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info, host_name: a, device_health_backend: kernel_log}
            exp_annotations:
              summary: The kernel log of a cannot be read
              reason: The collector cannot open the kernel log, so errors that only the kernel reports are not detected.
              action: "Run devicehealth doctor on the node, or set kernel_log: {enabled: false}."

  - name: a stalled job raises an alert unless it works on another host, and an idle job raises none
    interval: 1m
    input_series:
      - {series: 'device_health_job_state{host_name="a", device_health_job_id="42", slurm_job_id="42", user_name="ada", device_health_job_state="stalled"}', values: 1 1 1 0}
      - {series: 'device_health_job_state{host_name="b", device_health_job_id="42", slurm_job_id="42", user_name="ada", device_health_job_state="idle"}', values: 1x3}
      - {series: 'device_health_job_state{host_name="a", device_health_job_id="43", slurm_job_id="43", user_name="ada", device_health_job_state="stalled"}', values: 1x3}
      - {series: 'device_health_job_state{host_name="b", device_health_job_id="43", slurm_job_id="43", user_name="ada", device_health_job_state="working"}', values: 1x3}
      - {series: 'device_health_job_state{host_name="a", device_health_job_id="process-7", user_name="ada", device_health_job_state="stalled"}', values: 1 1 1 0}
      - {series: 'device_health_job_state{host_name="a", device_health_job_id="process-8", user_name="ada", device_health_job_state="working"}', values: 1x3}
    alert_rule_test:
      - {alertname: JobStalled, eval_time: 0m}
      - alertname: JobStalled
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, host_name: a, device_health_job_id: "42", slurm_job_id: "42", user_name: ada}
            exp_annotations:
              summary: Job 42 of ada on a has stalled
              reason: A GPU of the job is busy on little power, and nothing advances. Its ranks probably wait for one that hangs.
              action: Read the suspect in the job's stall event, or run devicehealth explain --job 42 on the node.
          - exp_labels: {severity: warning, host_name: a, device_health_job_id: "process-7", user_name: ada}
            exp_annotations:
              summary: Job process-7 of ada on a has stalled
              reason: A GPU of the job is busy on little power, and nothing advances. Its ranks probably wait for one that hangs.
              action: Read the suspect in the job's stall event, or run devicehealth explain --job process-7 on the node.
      - {alertname: JobStalled, eval_time: 3m}
