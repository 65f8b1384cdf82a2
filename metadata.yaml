type: device_health
display_name: Device Health Receiver
sem_conv_version: 1.44.0

status:
  class: receiver
  stability:
    alpha: [metrics, logs]

resource_attributes:
  container.id:
    description: The container that the process is in, from its cgroup.
    type: string
    enabled: true
  host.name:
    description: The host, from `host_name` or else the operating system.
    type: string
    enabled: true
  k8s.pod.uid:
    description: The pod that the process is in, from its cgroup.
    type: string
    enabled: true
  process.creation.time:
    description: When the process began, in ISO 8601.
    type: string
    enabled: true
  process.executable.name:
    description: The name of the process's program.
    type: string
    enabled: true
  process.pid:
    description: The id of the process.
    type: int
    enabled: true
  slurm.job.id:
    description: The Slurm job that the process is in, from its cgroup.
    type: string
    enabled: true

# No attribute is merely recommended: mdatagen would then hash every point to merge
# those that differ only in it, and a sum over GPUs' temperatures means nothing.
attributes:
  allocated.container:
    name_override: k8s.container.name
    description: The container in that pod.
    type: string
    requirement_level: required
  allocated.namespace:
    name_override: k8s.namespace.name
    description: The namespace of the pod.
    type: string
    requirement_level: required
  allocated.pod:
    name_override: k8s.pod.name
    description: The pod that the kubelet gave the device to.
    type: string
    requirement_level: required
  cause.error.code:
    name_override: device_health.error.code
    description: The code of the error behind the verdict.
    type: string
    requirement_level: conditionally_required
  cpu.mode:
    description: Whose code ran.
    type: string
    enum: [user, system]
    requirement_level: required
  device_health.action:
    description: What to do about it.
    type: string
    enum: [none, restart_workload, reset_device, reboot_node, inspect]
    requirement_level: required
  device_health.anomaly.baseline:
    description: What is usual, the siblings' nearest, or for a stall the power limit.
    type: double
    requirement_level: required
  device_health.anomaly.kind:
    description: What deviates.
    type: string
    enum: [temperature, score, hotter_than_siblings, slower_than_siblings, suspected_stall]
    requirement_level: required
  device_health.anomaly.value:
    description: "What was read: Celsius, a score, hertz, or for a stall watts."
    type: double
    requirement_level: required
  device_health.backend:
    description: The source of readings, or `kernel_log` or `kubelet`.
    type: string
    requirement_level: required
  device_health.breaker.reason:
    description: Why the breaker changed state.
    type: string
    requirement_level: required
  device_health.breaker.state:
    description: The state of the circuit breaker.
    type: string
    enum: [closed, open, half_open]
    requirement_level: required
  device_health.clock.domain:
    description: What the clock drives.
    type: string
    enum: [graphics, memory]
    requirement_level: required
  device_health.downtime:
    description: Seconds from the fault to the recovery.
    type: double
    requirement_level: required
  device_health.error.class:
    description: The class of the code; docs/health.md has the table.
    type: string
    requirement_level: required
  device_health.error.code:
    description: "`79` for Xid 79, or a word such as `amd_ring_timeout`."
    type: string
    requirement_level: required
  device_health.error.count:
    description: How many like errors the event stands for.
    type: int
    requirement_level: required
  device_health.error.replayed:
    description: True for an error from before the collector started.
    type: bool
    requirement_level: required
  device_health.error.source:
    description: Who told of the error first, or which counter rose.
    type: string
    enum: [nvml, kernel_log, counter]
    requirement_level: required
  device_health.factor:
    description: The part of the score.
    type: string
    enum: [temperature, throttling, utilization, memory, power, threads, errors, thermal, driver, compiler]
    requirement_level: required
  device_health.fault.total:
    description: The number of the target's faults so far.
    type: int
    requirement_level: required
  device_health.gpu.unit:
    description: The part of the GPU.
    type: string
    enum: [graphics, sm, tensor, fp16, fp32, fp64, dram, renderer, tiler]
    requirement_level: required
  device_health.incident.id:
    description: Shared by the events of one episode.
    type: string
    requirement_level: conditionally_required
  device_health.index:
    description: The driver's present number for the GPU.
    type: int
    requirement_level: conditionally_required
  device_health.nvlink.number:
    description: The number of the link.
    type: int
    requirement_level: required
  device_health.nvlink.state:
    description: The state of the links.
    type: string
    enum: [up, down]
    requirement_level: required
  device_health.omission.reason:
    description: "`limit` is past `workloads.max_processes`, and `unidentified` is a pid that is nonsense or not visible here."
    type: string
    enum: [limit, unidentified]
    requirement_level: required
  device_health.opencl.memory.kind:
    description: Which size it is.
    type: string
    enum: [global, local, largest_allocation]
    requirement_level: required
  device_health.pci.address:
    description: The PCI address, as sysfs writes it.
    type: string
    requirement_level: conditionally_required
  device_health.reason:
    description: Why the device is not `ok`; docs/health.md lists the values.
    type: string
    requirement_level: required
  device_health.repair.state:
    description: The state of a memory repair.
    type: string
    enum: [remap_pending, remap_failed, retirement_pending]
    requirement_level: required
  device_health.restart.attempt:
    description: The number of the restart. On a fault it is the one that is to follow, or 0 if none is.
    type: int
    requirement_level: required
  device_health.restart.attempts:
    description: The number of restarts that were made.
    type: int
    requirement_level: required
  device_health.restart.error:
    description: Why the restart failed, or is postponed.
    type: string
    requirement_level: conditionally_required
  device_health.restart.max_attempts:
    description: The limit on restarts, or 0 where there is no limit or no restart.
    type: int
    requirement_level: required
  device_health.restart.output:
    description: The last 2 KiB of that command's output.
    type: string
    requirement_level: conditionally_required
  device_health.state.previous:
    description: The verdict before, which may also be `unknown`.
    type: string
    requirement_level: required
  device_health.status:
    description: The band of the score.
    type: string
    enum: [unknown, healthy, warning, critical, error, offline]
    requirement_level: required
  device_health.target.id:
    description: The watched target.
    type: string
    requirement_level: required
  device_health.target.state:
    description: Where the target stands.
    type: string
    enum: [starting, active, idle, unknown, faulted, restarting, failed, finished]
    requirement_level: required
  device_health.throttling.cause:
    description: What holds the clocks down.
    type: string
    enum: [thermal, power]
    requirement_level: required
  device_health.throttling.reason:
    description: The driver's reason for lowered clocks.
    type: string
    enum: [power_cap, sync_boost, software_thermal, hardware_thermal, power_brake, hardware_slowdown]
    requirement_level: required
  fault.error.type:
    name_override: error.type
    description: The kind of fault.
    type: string
    enum: [crash, stall, heartbeat_failure, device_error, out_of_memory]
    requirement_level: required
  hardware.error.type:
    name_override: error.type
    description: ECC errors are `corrected` or `uncorrected`, `driver` counts those that the driver or the kernel announced, such as Xids, and `restart` the times that macOS restarted the GPU.
    type: string
    enum: [corrected, uncorrected, driver, restart]
    requirement_level: required
  hw.driver_version:
    description: The driver's version.
    type: string
    requirement_level: conditionally_required
  hw.gpu.task:
    description: The kind of work.
    type: string
    enum: [general, encoder, decoder]
    requirement_level: required
  hw.id:
    description: "The device: `GPU-<uuid>`, `MIG-<uuid>`, a PCI address, `cpu`, `process-<pid>`, or a name from its backend."
    type: string
    requirement_level: required
  hw.limit_type:
    description: "The limit: `max` where the driver lowers the clocks, `high.degraded` where the hardware does, and `high.critical` where it shuts down."
    type: string
    enum: [max, high.degraded, high.critical]
    requirement_level: required
  hw.model:
    description: The model.
    type: string
    requirement_level: conditionally_required
  hw.parent:
    description: The GPU that a MIG instance is part of.
    type: string
    requirement_level: conditionally_required
  hw.sensor_location:
    description: Where the sensor is.
    type: string
    enum: [core, memory, hotspot]
    requirement_level: required
  hw.state:
    description: The verdict.
    type: string
    enum: [ok, predicted_failure, degraded, failed]
    requirement_level: required
  hw.type:
    description: The kind of hardware.
    type: string
    enum: [gpu, cpu]
    requirement_level: required
  hw.vendor:
    description: The vendor.
    type: string
    requirement_level: conditionally_required
  involved.container:
    name_override: k8s.container.name
    description: The name of that container.
    type: string
    requirement_level: conditionally_required
  involved.container.id:
    name_override: container.id
    description: The container of that process, or of all those on the device.
    type: string
    requirement_level: conditionally_required
  involved.executable:
    name_override: process.executable.name
    description: The program of that process.
    type: string
    requirement_level: conditionally_required
  involved.hw.id:
    name_override: hw.id
    description: The device involved, where that is known.
    type: string
    requirement_level: conditionally_required
  involved.namespace:
    name_override: k8s.namespace.name
    description: The namespace of the one container that the device is allocated to.
    type: string
    requirement_level: conditionally_required
  involved.pod:
    name_override: k8s.pod.name
    description: The pod of that container.
    type: string
    requirement_level: conditionally_required
  involved.pod.uid:
    name_override: k8s.pod.uid
    description: The pod of that process, or of all those on the device.
    type: string
    requirement_level: conditionally_required
  involved.process.pid:
    name_override: process.pid
    description: The process that the driver names, which may be whoever called it.
    type: int
    requirement_level: conditionally_required
  involved.slurm.job.id:
    name_override: slurm.job.id
    description: The Slurm job of that process, or of all those on the device.
    type: string
    requirement_level: conditionally_required
  memory.error.type:
    name_override: error.type
    description: The kind of ECC error that caused it.
    type: string
    enum: [corrected, uncorrected]
    requirement_level: required
  network.io.direction:
    description: The direction, as the GPU sees it.
    type: string
    enum: [transmit, receive]
    requirement_level: required
  new.hw.state:
    name_override: hw.state
    description: The verdict now, which may also be `unknown`.
    type: string
    requirement_level: required
  nvlink.error.type:
    name_override: error.type
    description: The kind of link error.
    type: string
    enum: [replay, recovery, crc, receive]
    requirement_level: required
  process.exit.code:
    description: The exit status of the last restart's command, or -1 if it did not exit by itself.
    type: int
    requirement_level: conditionally_required
  system.memory.state:
    description: Memory that the kernel can reclaim is `free`.
    type: string
    enum: [used, free]
    requirement_level: required
  user.id:
    description: The user that registered the target through the API.
    type: string
    requirement_level: conditionally_required

metrics:
  device_health.allocation:
    enabled: true
    stability: development
    description: 1 for each container that the kubelet has given the device to.
    unit: "{allocation}"
    gauge: {value_type: int}
    attributes: [hw.id, allocated.namespace, allocated.pod, allocated.container]
  device_health.available:
    enabled: true
    stability: development
    description: 1 if the device answers.
    extended_documentation: Absent while the device is out of sight through no fault of its own.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.backend.up:
    enabled: true
    stability: development
    description: 1 if the backend can see its devices.
    extended_documentation: Absent for a backend that was not named and that the host has no use for.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [device_health.backend]
  device_health.consecutive_failures:
    enabled: true
    stability: development
    description: Reads that have failed since one last worked.
    unit: "{read}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.events.dropped:
    enabled: true
    stability: development
    description: Events that were refused for good or did not fit the queue.
    unit: "{event}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
  device_health.gpu.activity:
    enabled: true
    stability: development
    description: Share of the interval for which the unit was busy.
    extended_documentation: For `dram` it is the share of its bandwidth. NVIDIA Hopper and later have all but `renderer` and `tiler`, which are Apple's.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id, device_health.gpu.unit]
  device_health.gpu.clock:
    enabled: true
    stability: development
    description: GPU clock.
    unit: Hz
    gauge: {value_type: int}
    attributes: [hw.id, device_health.clock.domain]
  device_health.gpu.memory.activity:
    enabled: true
    stability: development
    description: Share of time for which memory was read or written.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  device_health.gpu.memory.allocated:
    enabled: true
    stability: development
    description: GPU memory that is allocated, in use or not.
    extended_documentation: Apple silicon only.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.gpu.memory.free:
    enabled: true
    stability: development
    description: GPU memory that can be allocated.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.gpu.memory.remapped_rows:
    enabled: true
    stability: development
    description: Memory rows replaced by spares.
    unit: "{row}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, memory.error.type]
  device_health.gpu.memory.repair:
    enabled: true
    stability: development
    description: 1 while a memory repair is in the state.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.repair.state]
  device_health.gpu.memory.retired_pages:
    enabled: true
    stability: development
    description: Memory pages taken out of use.
    unit: "{page}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, memory.error.type]
  device_health.gpu.occupancy:
    enabled: true
    stability: development
    description: Share of the warps that could have been resident, over the interval.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  device_health.gpu.recovery_action:
    enabled: false
    stability: development
    description: The recovery action that the driver asks for, by NVML's number.
    extended_documentation: The verdict already follows it.
    unit: "{action}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.gpu.shared_memory.free:
    enabled: true
    stability: development
    description: Memory of the host that is still free.
    extended_documentation: Metal only.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.gpu.shared_memory.limit:
    enabled: true
    stability: development
    description: Memory of the host that the GPU may use.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.gpu.shared_memory.usage:
    enabled: true
    stability: development
    description: Memory of the host that the GPU uses.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.info:
    enabled: true
    stability: development
    description: 1, with what the device is.
    unit: "{device}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.backend, hw.vendor, hw.model, hw.driver_version, device_health.pci.address, device_health.index, hw.parent]
  device_health.nvlink.errors:
    enabled: true
    stability: development
    description: Errors on all NVLinks.
    unit: "{error}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, nvlink.error.type]
  device_health.nvlink.io:
    enabled: true
    stability: development
    description: Traffic over all NVLinks.
    unit: By
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, network.io.direction]
  device_health.nvlink.link.errors:
    enabled: false
    stability: development
    description: Errors on one NVLink.
    unit: "{error}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.nvlink.number, nvlink.error.type]
  device_health.nvlink.link.io:
    enabled: false
    stability: development
    description: Traffic over one NVLink.
    unit: By
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.nvlink.number, network.io.direction]
  device_health.nvlink.link.up:
    enabled: false
    stability: development
    description: 1 if the NVLink is up.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.nvlink.number]
  device_health.nvlink.links:
    enabled: true
    stability: development
    description: NVLinks in the state.
    unit: "{link}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.nvlink.state]
  device_health.opencl.available:
    enabled: true
    stability: development
    description: 1 if OpenCL can use the device.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.opencl.clock.limit:
    enabled: true
    stability: development
    description: Highest clock, as OpenCL gives it.
    unit: Hz
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.opencl.compiler:
    enabled: true
    stability: development
    description: 1 if OpenCL can compile for the device.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.opencl.compute_units:
    enabled: true
    stability: development
    description: Compute units.
    unit: "{unit}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.opencl.estimated_flops:
    enabled: true
    stability: development
    description: An estimate of peak single-precision speed.
    unit: "{flop}/s"
    gauge: {value_type: double}
    attributes: [hw.id]
  device_health.opencl.memory.limit:
    enabled: true
    stability: development
    description: Memory that OpenCL offers.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.opencl.memory.kind]
  device_health.pcie.generation:
    enabled: true
    stability: development
    description: PCIe generation now.
    extended_documentation: An idle GPU may drop to 1.
    unit: "{generation}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.pcie.generation.limit:
    enabled: false
    stability: development
    description: Highest PCIe generation of the GPU in this slot.
    unit: "{generation}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.pcie.replays:
    enabled: true
    stability: development
    description: PCIe packets sent again.
    unit: "{replay}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.pcie.width:
    enabled: true
    stability: development
    description: PCIe lanes now.
    unit: "{lane}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.pcie.width.limit:
    enabled: false
    stability: development
    description: Most PCIe lanes of the GPU in this slot.
    unit: "{lane}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.power.limit:
    enabled: true
    stability: development
    description: Enforced power limit.
    unit: W
    gauge: {value_type: double}
    attributes: [hw.id]
  device_health.process.gpu.memory.usage:
    enabled: true
    stability: development
    description: GPU memory that the process holds.
    extended_documentation: On the process's resource. `hw.id` is the GPU or MIG instance.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.process.gpu.utilization:
    enabled: true
    stability: development
    description: The process's share of the GPU's time.
    extended_documentation: On the process's resource. The shares on one GPU add up to no more than its `hw.gpu.utilization`.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  device_health.process.memory.heap:
    enabled: true
    stability: development
    description: Objects on the collector's heap.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.process.memory.private:
    enabled: true
    stability: development
    description: Resident memory that no file backs.
    extended_documentation: On Linux.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.processes.omitted:
    enabled: true
    stability: development
    description: Processes on the GPU that have no series of their own.
    extended_documentation: Absent while there are none.
    unit: "{process}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.omission.reason]
  device_health.rejected_readings:
    enabled: true
    stability: development
    description: Readings left out as implausible.
    extended_documentation: Absent until there is one.
    unit: "{reading}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.score:
    enabled: true
    stability: development
    description: How good a place the device is for new work.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  device_health.score.factor:
    enabled: true
    stability: development
    description: One part of the score.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id, device_health.factor]
  device_health.status:
    enabled: true
    stability: development
    description: 1 for the band that the score is in, and 0 for the others.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.status]
  device_health.temperature.margin:
    enabled: true
    stability: development
    description: Degrees left before the operating limit.
    unit: Cel
    gauge: {value_type: double}
    attributes: [hw.id]
  device_health.temperature.margin.limit:
    enabled: true
    stability: development
    description: The margin at which a limit is reached.
    unit: Cel
    gauge: {value_type: double}
    attributes: [hw.id, hw.limit_type]
  device_health.thermal_pressure:
    enabled: true
    stability: development
    description: The thermal pressure of a Mac, from 0 (nominal) to 4.
    unit: "{level}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.throttling:
    enabled: true
    stability: development
    description: 0 for none, 1 for software and 2 for hardware throttling.
    unit: "{severity}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.throttling.cause]
  device_health.throttling.active:
    enabled: true
    stability: development
    description: 1 while the reason holds the clocks down.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.throttling.reason]
  device_health.throttling.time:
    enabled: true
    stability: development
    description: Time for which the reason has held the clocks down.
    extended_documentation: "`hardware_thermal` and `power_brake` need driver 575 or later, and `hardware_slowdown` has none."
    unit: s
    sum: {value_type: double, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.throttling.reason]
  device_health.verdict:
    enabled: true
    stability: development
    description: 1, with the reason and the action, while the device is not ok.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.reason, device_health.action]
  device_health.watchdog.all.active:
    enabled: true
    stability: development
    description: Targets that are starting, active or idle.
    unit: "{target}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
  device_health.watchdog.all.failed:
    enabled: true
    stability: development
    description: Targets that have failed permanently.
    unit: "{target}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
  device_health.watchdog.all.faults:
    enabled: true
    stability: development
    description: Faults of all targets.
    unit: "{fault}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
  device_health.watchdog.all.open_breakers:
    enabled: true
    stability: development
    description: Targets whose circuit breaker is open.
    unit: "{target}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
  device_health.watchdog.all.restarts:
    enabled: true
    stability: development
    description: Attempts to restart any target.
    unit: "{attempt}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
  device_health.watchdog.all.watched:
    enabled: true
    stability: development
    description: Targets.
    unit: "{target}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
  device_health.watchdog.breaker:
    enabled: true
    stability: development
    description: 1 for the state of the circuit breaker, and 0 for the others.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [device_health.target.id, user.id, device_health.breaker.state]
  device_health.watchdog.faults:
    enabled: true
    stability: development
    description: The target's faults.
    unit: "{fault}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [device_health.target.id, user.id]
  device_health.watchdog.progress:
    enabled: true
    stability: development
    description: Items that the target has processed.
    unit: "{item}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [device_health.target.id, user.id]
  device_health.watchdog.progress.age:
    enabled: true
    stability: development
    description: Time since the last progress.
    unit: s
    gauge: {value_type: double}
    attributes: [device_health.target.id, user.id]
  device_health.watchdog.progress.longest_gap:
    enabled: true
    stability: development
    description: Longest wait for progress with work pending.
    extended_documentation: A stall timeout has to be longer than this.
    unit: s
    gauge: {value_type: double}
    attributes: [device_health.target.id, user.id]
  device_health.watchdog.restarts:
    enabled: true
    stability: development
    description: Attempts to restart the target.
    unit: "{attempt}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [device_health.target.id, user.id]
  device_health.watchdog.state:
    enabled: true
    stability: development
    description: 1 for where the target stands, and 0 for the other states.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [device_health.target.id, user.id, device_health.target.state]
  go.memory.gc.cycles:
    enabled: true
    stability: development
    description: The collector's garbage collections.
    unit: "{gc_cycle}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id]
  hw.cpu.speed:
    enabled: true
    stability: development
    description: Processor clock.
    extended_documentation: The mean of up to eight processors.
    unit: Hz
    gauge: {value_type: int}
    attributes: [hw.id]
  hw.cpu.speed.limit:
    enabled: true
    stability: development
    description: Highest processor clock.
    unit: Hz
    gauge: {value_type: int}
    attributes: [hw.id, hw.limit_type]
  hw.energy:
    enabled: true
    stability: development
    description: Energy used.
    unit: J
    sum: {value_type: double, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, hw.type]
  hw.errors:
    enabled: true
    stability: development
    description: Errors.
    unit: "{error}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, hw.type, hardware.error.type]
  hw.fan.speed:
    enabled: true
    stability: development
    description: Fan speed.
    extended_documentation: It is sent with the conventional unit, `rpm`. 0 is normal for a card that is idle.
    unit: "{rpm}"
    gauge: {value_type: int}
    attributes: [hw.id]
  hw.fan.speed_ratio:
    enabled: true
    stability: development
    description: The speed that the fan is set to.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  hw.gpu.io:
    enabled: true
    stability: development
    description: PCIe traffic.
    extended_documentation: On Hopper and later, from the second read on, and no more often than every 100 ms.
    unit: By
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, network.io.direction]
  hw.gpu.memory.limit:
    enabled: true
    stability: development
    description: Size of the GPU memory.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  hw.gpu.memory.usage:
    enabled: true
    stability: development
    description: GPU memory in use.
    extended_documentation: Without the driver's reserve, except on drivers before 510 and under WSL.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  hw.gpu.memory.utilization:
    enabled: true
    stability: development
    description: How full the GPU memory is.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  hw.gpu.utilization:
    enabled: true
    stability: development
    description: Share of time spent on the task.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id, hw.gpu.task]
  hw.power:
    enabled: true
    stability: development
    description: Power draw.
    extended_documentation: Averaged over a second where the GPU does that.
    unit: W
    gauge: {value_type: double}
    attributes: [hw.id, hw.type]
  hw.status:
    enabled: true
    stability: development
    description: 1 for the verdict on the device, and 0 for the others.
    extended_documentation: Every state is 0 while the verdict is unknown. Load never changes it.
    unit: "1"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, hw.type, hw.state]
  hw.temperature:
    enabled: true
    stability: development
    description: Temperature.
    extended_documentation: For `cpu`, that of the hottest package.
    unit: Cel
    gauge: {value_type: double}
    attributes: [hw.id, hw.sensor_location]
  hw.temperature.limit:
    enabled: true
    stability: development
    description: Temperature limit.
    extended_documentation: Ada and later GPUs have `device_health.temperature.margin.limit` instead.
    unit: Cel
    gauge: {value_type: double}
    attributes: [hw.id, hw.sensor_location, hw.limit_type]
  process.cpu.time:
    enabled: true
    stability: development
    description: CPU time.
    unit: s
    sum: {value_type: double, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, cpu.mode]
  process.cpu.utilization:
    enabled: true
    stability: development
    description: Share of the CPU time that the process may have.
    extended_documentation: Against its cgroup's quota or CPU set, or else all the host's processors.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id, cpu.mode]
  process.memory.usage:
    enabled: true
    stability: development
    description: Resident memory.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  process.memory.utilization:
    enabled: true
    stability: development
    description: Share of the memory that the process may have.
    extended_documentation: Against its cgroup's limit, or else the host's memory.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  process.memory.virtual:
    enabled: true
    stability: development
    description: Virtual memory.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  process.thread.count:
    enabled: true
    stability: development
    description: Threads.
    unit: "{thread}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  system.cpu.utilization:
    enabled: true
    stability: development
    description: Share of all processors' time since the last read.
    extended_documentation: The two modes add up to how busy the host is.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id, cpu.mode]
  system.memory.limit:
    enabled: true
    stability: development
    description: Size of the host's memory.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  system.memory.usage:
    enabled: true
    stability: development
    description: The host's memory in the state.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, system.memory.state]
  system.memory.utilization:
    enabled: true
    stability: development
    description: Share of the host's memory in the state.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id, system.memory.state]

# Every event also has log.record.uid and device_health.event.sequence.
events:
  device_health.device.anomaly:
    enabled: true
    description: A GPU is unlike itself or its siblings. WARN.
    attributes: [hw.id, device_health.anomaly.kind, device_health.anomaly.value, device_health.anomaly.baseline, device_health.incident.id]
  device_health.device.error:
    enabled: true
    description: A device had an error. ERROR for one that fails it, INFO for a notice, and else WARN.
    attributes: [hw.id, device_health.error.code, device_health.error.class, device_health.action, device_health.error.count, device_health.error.source, device_health.error.replayed, involved.process.pid, involved.executable, involved.container.id, involved.pod.uid, involved.slurm.job.id, involved.namespace, involved.pod, involved.container]
  device_health.device.state:
    enabled: true
    description: The verdict on a device changed. ERROR for `failed`, INFO for `ok`, and else WARN.
    attributes: [hw.id, new.hw.state, device_health.state.previous, device_health.reason, device_health.action, cause.error.code, device_health.incident.id]
  device_health.watchdog.breaker:
    enabled: true
    description: A target's circuit breaker changed state. WARN for `open`, and else INFO.
    attributes: [device_health.target.id, user.id, device_health.breaker.state, device_health.breaker.reason, device_health.incident.id]
  device_health.watchdog.fault:
    enabled: true
    description: A target crashed, stalled or stopped answering. WARN.
    attributes: [device_health.target.id, user.id, fault.error.type, device_health.restart.attempt, device_health.restart.max_attempts, involved.hw.id, device_health.incident.id]
  device_health.watchdog.finished:
    enabled: true
    description: A target that is allowed to end has ended. INFO.
    attributes: [device_health.target.id, user.id, device_health.incident.id]
  device_health.watchdog.permanent_failure:
    enabled: true
    description: A target's restart attempts are spent. ERROR.
    attributes: [device_health.target.id, user.id, fault.error.type, device_health.restart.attempts, device_health.fault.total, device_health.restart.error, process.exit.code, device_health.restart.output, device_health.incident.id]
  device_health.watchdog.postponed:
    enabled: true
    description: A restart waits for a better time, and spends no attempt. WARN.
    attributes: [device_health.target.id, user.id, fault.error.type, device_health.restart.error, device_health.incident.id]
  device_health.watchdog.recovery:
    enabled: true
    description: A target runs and advances again. INFO.
    attributes: [device_health.target.id, user.id, fault.error.type, device_health.restart.attempts, device_health.downtime, process.exit.code, device_health.restart.output, device_health.incident.id]
  device_health.watchdog.restart:
    enabled: true
    description: A restart ran its command, or failed. WARN if it failed, and else INFO.
    attributes: [device_health.target.id, user.id, fault.error.type, device_health.restart.attempt, device_health.restart.max_attempts, device_health.restart.error, process.exit.code, device_health.restart.output, device_health.incident.id]
