default:
all_set:
  metrics:
    device_health.allocation:
      enabled: true
    device_health.available:
      enabled: true
    device_health.backend.up:
      enabled: true
    device_health.consecutive_failures:
      enabled: true
    device_health.events.dropped:
      enabled: true
    device_health.fabric.health.mask:
      enabled: true
    device_health.fabric.health.summary:
      enabled: true
    device_health.fabric.state:
      enabled: true
    device_health.fabric.status:
      enabled: true
    device_health.gpu.activity:
      enabled: true
    device_health.gpu.clock:
      enabled: true
    device_health.gpu.clock.limit:
      enabled: true
    device_health.gpu.last_xid:
      enabled: true
    device_health.gpu.memory.activity:
      enabled: true
    device_health.gpu.memory.allocated:
      enabled: true
    device_health.gpu.memory.free:
      enabled: true
    device_health.gpu.memory.remapped_rows:
      enabled: true
    device_health.gpu.memory.repair:
      enabled: true
    device_health.gpu.memory.reserved:
      enabled: true
    device_health.gpu.memory.retired_pages:
      enabled: true
    device_health.gpu.memory.worn:
      enabled: true
    device_health.gpu.occupancy:
      enabled: true
    device_health.gpu.recovery_action:
      enabled: true
    device_health.gpu.shared_memory.free:
      enabled: true
    device_health.gpu.shared_memory.limit:
      enabled: true
    device_health.gpu.shared_memory.usage:
      enabled: true
    device_health.info:
      enabled: true
    device_health.job.gpu:
      enabled: true
    device_health.job.idle.time:
      enabled: true
    device_health.job.state:
      enabled: true
    device_health.nvlink.bit_error_rate:
      enabled: true
    device_health.nvlink.errors:
      enabled: true
    device_health.nvlink.io:
      enabled: true
    device_health.nvlink.link.errors:
      enabled: true
    device_health.nvlink.link.io:
      enabled: true
    device_health.nvlink.link.up:
      enabled: true
    device_health.nvlink.links:
      enabled: true
    device_health.nvlink.switch_links:
      enabled: true
    device_health.opencl.available:
      enabled: true
    device_health.opencl.clock.limit:
      enabled: true
    device_health.opencl.compiler:
      enabled: true
    device_health.opencl.compute_units:
      enabled: true
    device_health.opencl.estimated_flops:
      enabled: true
    device_health.opencl.memory.limit:
      enabled: true
    device_health.pcie.generation:
      enabled: true
    device_health.pcie.generation.limit:
      enabled: true
    device_health.pcie.replays:
      enabled: true
    device_health.pcie.width:
      enabled: true
    device_health.pcie.width.limit:
      enabled: true
    device_health.port.link.up:
      enabled: true
    device_health.power.limit:
      enabled: true
    device_health.problems:
      enabled: true
    device_health.process.gpu.memory.usage:
      enabled: true
    device_health.process.gpu.utilization:
      enabled: true
    device_health.process.memory.heap:
      enabled: true
    device_health.process.memory.private:
      enabled: true
    device_health.processes.omitted:
      enabled: true
    device_health.rejected_readings:
      enabled: true
    device_health.score:
      enabled: true
    device_health.score.factor:
      enabled: true
    device_health.status:
      enabled: true
    device_health.temperature.margin:
      enabled: true
    device_health.temperature.margin.limit:
      enabled: true
    device_health.temperature.margin.memory_limit:
      enabled: true
    device_health.thermal_pressure:
      enabled: true
    device_health.throttling:
      enabled: true
    device_health.throttling.active:
      enabled: true
    device_health.throttling.time:
      enabled: true
    device_health.verdict:
      enabled: true
    device_health.watchdog.all.active:
      enabled: true
    device_health.watchdog.all.failed:
      enabled: true
    device_health.watchdog.all.faults:
      enabled: true
    device_health.watchdog.all.open_breakers:
      enabled: true
    device_health.watchdog.all.restarts:
      enabled: true
    device_health.watchdog.all.watched:
      enabled: true
    device_health.watchdog.breaker:
      enabled: true
    device_health.watchdog.ended:
      enabled: true
    device_health.watchdog.faults:
      enabled: true
    device_health.watchdog.progress:
      enabled: true
    device_health.watchdog.progress.age:
      enabled: true
    device_health.watchdog.progress.longest_gap:
      enabled: true
    device_health.watchdog.restarts:
      enabled: true
    device_health.watchdog.state:
      enabled: true
    device_health.xgmi.links:
      enabled: true
    go.memory.gc.cycles:
      enabled: true
    hw.cpu.speed:
      enabled: true
    hw.cpu.speed.limit:
      enabled: true
    hw.energy:
      enabled: true
    hw.errors:
      enabled: true
    hw.fan.speed:
      enabled: true
    hw.fan.speed_ratio:
      enabled: true
    hw.gpu.io:
      enabled: true
    hw.gpu.memory.limit:
      enabled: true
    hw.gpu.memory.usage:
      enabled: true
    hw.gpu.memory.utilization:
      enabled: true
    hw.gpu.utilization:
      enabled: true
    hw.network.bandwidth.limit:
      enabled: true
    hw.network.io:
      enabled: true
    hw.network.packets:
      enabled: true
    hw.network.up:
      enabled: true
    hw.power:
      enabled: true
    hw.status:
      enabled: true
    hw.temperature:
      enabled: true
    hw.temperature.limit:
      enabled: true
    process.cpu.time:
      enabled: true
    process.cpu.utilization:
      enabled: true
    process.memory.usage:
      enabled: true
    process.memory.utilization:
      enabled: true
    process.memory.virtual:
      enabled: true
    process.thread.count:
      enabled: true
    system.cpu.utilization:
      enabled: true
    system.memory.limit:
      enabled: true
    system.memory.usage:
      enabled: true
    system.memory.utilization:
      enabled: true
  events:
    device_health.device.anomaly:
      enabled: true
    device_health.device.error:
      enabled: true
    device_health.device.state:
      enabled: true
    device_health.job.recovery:
      enabled: true
    device_health.job.stall:
      enabled: true
    device_health.watchdog.breaker:
      enabled: true
    device_health.watchdog.fault:
      enabled: true
    device_health.watchdog.finished:
      enabled: true
    device_health.watchdog.permanent_failure:
      enabled: true
    device_health.watchdog.postponed:
      enabled: true
    device_health.watchdog.recovery:
      enabled: true
    device_health.watchdog.restart:
      enabled: true
  resource_attributes:
    container.id:
      enabled: true
    device_health.job.id:
      enabled: true
    host.name:
      enabled: true
    k8s.namespace.name:
      enabled: true
    k8s.pod.name:
      enabled: true
    k8s.pod.uid:
      enabled: true
    process.creation.time:
      enabled: true
    process.executable.name:
      enabled: true
    process.pid:
      enabled: true
    slurm.job.id:
      enabled: true
    user.name:
      enabled: true
none_set:
  metrics:
    device_health.allocation:
      enabled: false
    device_health.available:
      enabled: false
    device_health.backend.up:
      enabled: false
    device_health.consecutive_failures:
      enabled: false
    device_health.events.dropped:
      enabled: false
    device_health.fabric.health.mask:
      enabled: false
    device_health.fabric.health.summary:
      enabled: false
    device_health.fabric.state:
      enabled: false
    device_health.fabric.status:
      enabled: false
    device_health.gpu.activity:
      enabled: false
    device_health.gpu.clock:
      enabled: false
    device_health.gpu.clock.limit:
      enabled: false
    device_health.gpu.last_xid:
      enabled: false
    device_health.gpu.memory.activity:
      enabled: false
    device_health.gpu.memory.allocated:
      enabled: false
    device_health.gpu.memory.free:
      enabled: false
    device_health.gpu.memory.remapped_rows:
      enabled: false
    device_health.gpu.memory.repair:
      enabled: false
    device_health.gpu.memory.reserved:
      enabled: false
    device_health.gpu.memory.retired_pages:
      enabled: false
    device_health.gpu.memory.worn:
      enabled: false
    device_health.gpu.occupancy:
      enabled: false
    device_health.gpu.recovery_action:
      enabled: false
    device_health.gpu.shared_memory.free:
      enabled: false
    device_health.gpu.shared_memory.limit:
      enabled: false
    device_health.gpu.shared_memory.usage:
      enabled: false
    device_health.info:
      enabled: false
    device_health.job.gpu:
      enabled: false
    device_health.job.idle.time:
      enabled: false
    device_health.job.state:
      enabled: false
    device_health.nvlink.bit_error_rate:
      enabled: false
    device_health.nvlink.errors:
      enabled: false
    device_health.nvlink.io:
      enabled: false
    device_health.nvlink.link.errors:
      enabled: false
    device_health.nvlink.link.io:
      enabled: false
    device_health.nvlink.link.up:
      enabled: false
    device_health.nvlink.links:
      enabled: false
    device_health.nvlink.switch_links:
      enabled: false
    device_health.opencl.available:
      enabled: false
    device_health.opencl.clock.limit:
      enabled: false
    device_health.opencl.compiler:
      enabled: false
    device_health.opencl.compute_units:
      enabled: false
    device_health.opencl.estimated_flops:
      enabled: false
    device_health.opencl.memory.limit:
      enabled: false
    device_health.pcie.generation:
      enabled: false
    device_health.pcie.generation.limit:
      enabled: false
    device_health.pcie.replays:
      enabled: false
    device_health.pcie.width:
      enabled: false
    device_health.pcie.width.limit:
      enabled: false
    device_health.port.link.up:
      enabled: false
    device_health.power.limit:
      enabled: false
    device_health.problems:
      enabled: false
    device_health.process.gpu.memory.usage:
      enabled: false
    device_health.process.gpu.utilization:
      enabled: false
    device_health.process.memory.heap:
      enabled: false
    device_health.process.memory.private:
      enabled: false
    device_health.processes.omitted:
      enabled: false
    device_health.rejected_readings:
      enabled: false
    device_health.score:
      enabled: false
    device_health.score.factor:
      enabled: false
    device_health.status:
      enabled: false
    device_health.temperature.margin:
      enabled: false
    device_health.temperature.margin.limit:
      enabled: false
    device_health.temperature.margin.memory_limit:
      enabled: false
    device_health.thermal_pressure:
      enabled: false
    device_health.throttling:
      enabled: false
    device_health.throttling.active:
      enabled: false
    device_health.throttling.time:
      enabled: false
    device_health.verdict:
      enabled: false
    device_health.watchdog.all.active:
      enabled: false
    device_health.watchdog.all.failed:
      enabled: false
    device_health.watchdog.all.faults:
      enabled: false
    device_health.watchdog.all.open_breakers:
      enabled: false
    device_health.watchdog.all.restarts:
      enabled: false
    device_health.watchdog.all.watched:
      enabled: false
    device_health.watchdog.breaker:
      enabled: false
    device_health.watchdog.ended:
      enabled: false
    device_health.watchdog.faults:
      enabled: false
    device_health.watchdog.progress:
      enabled: false
    device_health.watchdog.progress.age:
      enabled: false
    device_health.watchdog.progress.longest_gap:
      enabled: false
    device_health.watchdog.restarts:
      enabled: false
    device_health.watchdog.state:
      enabled: false
    device_health.xgmi.links:
      enabled: false
    go.memory.gc.cycles:
      enabled: false
    hw.cpu.speed:
      enabled: false
    hw.cpu.speed.limit:
      enabled: false
    hw.energy:
      enabled: false
    hw.errors:
      enabled: false
    hw.fan.speed:
      enabled: false
    hw.fan.speed_ratio:
      enabled: false
    hw.gpu.io:
      enabled: false
    hw.gpu.memory.limit:
      enabled: false
    hw.gpu.memory.usage:
      enabled: false
    hw.gpu.memory.utilization:
      enabled: false
    hw.gpu.utilization:
      enabled: false
    hw.network.bandwidth.limit:
      enabled: false
    hw.network.io:
      enabled: false
    hw.network.packets:
      enabled: false
    hw.network.up:
      enabled: false
    hw.power:
      enabled: false
    hw.status:
      enabled: false
    hw.temperature:
      enabled: false
    hw.temperature.limit:
      enabled: false
    process.cpu.time:
      enabled: false
    process.cpu.utilization:
      enabled: false
    process.memory.usage:
      enabled: false
    process.memory.utilization:
      enabled: false
    process.memory.virtual:
      enabled: false
    process.thread.count:
      enabled: false
    system.cpu.utilization:
      enabled: false
    system.memory.limit:
      enabled: false
    system.memory.usage:
      enabled: false
    system.memory.utilization:
      enabled: false
  events:
    device_health.device.anomaly:
      enabled: false
    device_health.device.error:
      enabled: false
    device_health.device.state:
      enabled: false
    device_health.job.recovery:
      enabled: false
    device_health.job.stall:
      enabled: false
    device_health.watchdog.breaker:
      enabled: false
    device_health.watchdog.fault:
      enabled: false
    device_health.watchdog.finished:
      enabled: false
    device_health.watchdog.permanent_failure:
      enabled: false
    device_health.watchdog.postponed:
      enabled: false
    device_health.watchdog.recovery:
      enabled: false
    device_health.watchdog.restart:
      enabled: false
  resource_attributes:
    container.id:
      enabled: false
    device_health.job.id:
      enabled: false
    host.name:
      enabled: false
    k8s.namespace.name:
      enabled: false
    k8s.pod.name:
      enabled: false
    k8s.pod.uid:
      enabled: false
    process.creation.time:
      enabled: false
    process.executable.name:
      enabled: false
    process.pid:
      enabled: false
    slurm.job.id:
      enabled: false
    user.name:
      enabled: false
filter_set_include:
  resource_attributes:
    container.id:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
    device_health.job.id:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
    host.name:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
    k8s.namespace.name:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
    k8s.pod.name:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
    k8s.pod.uid:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
    process.creation.time:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
    process.executable.name:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
    process.pid:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
    slurm.job.id:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
    user.name:
      enabled: true
      metrics_include:
        - regexp: ".*"
      events_include:
        - regexp: ".*"
filter_set_exclude:
  resource_attributes:
    container.id:
      enabled: true
      metrics_exclude:
        - strict: "container.id-val"
      events_exclude:
        - strict: "container.id-val"
    device_health.job.id:
      enabled: true
      metrics_exclude:
        - strict: "device_health.job.id-val"
      events_exclude:
        - strict: "device_health.job.id-val"
    host.name:
      enabled: true
      metrics_exclude:
        - strict: "host.name-val"
      events_exclude:
        - strict: "host.name-val"
    k8s.namespace.name:
      enabled: true
      metrics_exclude:
        - strict: "k8s.namespace.name-val"
      events_exclude:
        - strict: "k8s.namespace.name-val"
    k8s.pod.name:
      enabled: true
      metrics_exclude:
        - strict: "k8s.pod.name-val"
      events_exclude:
        - strict: "k8s.pod.name-val"
    k8s.pod.uid:
      enabled: true
      metrics_exclude:
        - strict: "k8s.pod.uid-val"
      events_exclude:
        - strict: "k8s.pod.uid-val"
    process.creation.time:
      enabled: true
      metrics_exclude:
        - strict: "process.creation.time-val"
      events_exclude:
        - strict: "process.creation.time-val"
    process.executable.name:
      enabled: true
      metrics_exclude:
        - strict: "process.executable.name-val"
      events_exclude:
        - strict: "process.executable.name-val"
    process.pid:
      enabled: true
      metrics_exclude:
        - regexp: ".*"
      events_exclude:
        - regexp: ".*"
    slurm.job.id:
      enabled: true
      metrics_exclude:
        - strict: "slurm.job.id-val"
      events_exclude:
        - strict: "slurm.job.id-val"
    user.name:
      enabled: true
      metrics_exclude:
        - strict: "user.name-val"
      events_exclude:
        - strict: "user.name-val"
