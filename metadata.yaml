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
  device_health.job.id:
    description: The id of a job. It is Slurm's job id, the pod's uid or name, the container's id, or `process-<pid>`.
    type: string
    enabled: true
  host.name:
    description: The name of the host, from `host_name` if set, otherwise from the operating system.
    type: string
    enabled: true
  k8s.namespace.name:
    description: The namespace of a job that is a pod, from the kubelet.
    type: string
    enabled: true
  k8s.pod.name:
    description: The name of a job that is a pod, from the kubelet.
    type: string
    enabled: true
  k8s.pod.uid:
    description: The pod that the process is in, from its cgroup.
    type: string
    enabled: true
  process.creation.time:
    description: The start time of the process, in ISO 8601.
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
  user.name:
    description: The user who runs a job, or the uid if it has no name.
    type: string
    enabled: true

# No attribute has the level "recommended". With that level, mdatagen hashes every point to merge
# points that differ only in that attribute, and a sum of GPU temperatures is meaningless.
attributes:
  allocated.container:
    name_override: k8s.container.name
    description: The container that the kubelet allocated the device to.
    type: string
    requirement_level: required
  allocated.namespace:
    name_override: k8s.namespace.name
    description: The namespace of the pod.
    type: string
    requirement_level: required
  allocated.pod:
    name_override: k8s.pod.name
    description: The pod that the kubelet allocated the device to.
    type: string
    requirement_level: required
  cause.error.code:
    name_override: device_health.error.code
    description: The code of the error that caused the verdict.
    type: string
    requirement_level: conditionally_required
  cpu.mode:
    description: Whether the CPU ran user code or kernel code.
    type: string
    enum: [user, system]
    requirement_level: required
  device_health.action:
    description: The recommended action.
    type: string
    enum: [none, restart_workload, reset_device, reboot_node, inspect]
    requirement_level: required
  device_health.anomaly.baseline:
    description: "What the value was compared with: the device's usual value, the closest value of a sibling GPU, or the power limit for a suspected stall."
    type: double
    requirement_level: required
  device_health.anomaly.kind:
    description: The kind of anomaly. Siblings are the other GPUs of the same model on the host.
    type: string
    enum: [temperature, score, hotter_than_siblings, slower_than_siblings, suspected_stall]
    requirement_level: required
  device_health.anomaly.value:
    description: "The measured value: degrees Celsius, a score, hertz, or watts for a suspected stall."
    type: double
    requirement_level: required
  device_health.backend:
    description: The backend that provides the readings, or `kernel_log` or `kubelet`.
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
    description: The part of the GPU that the clock drives.
    type: string
    enum: [graphics, sm, memory]
    requirement_level: required
  device_health.downtime:
    description: Seconds from the fault to the recovery.
    type: double
    requirement_level: required
  device_health.error.class:
    description: The class of the error code. docs/health.md lists the classes.
    type: string
    requirement_level: required
  device_health.error.code:
    description: "`79` for Xid 79, or a word such as `amd_ring_timeout`."
    type: string
    requirement_level: required
  device_health.error.count:
    description: The number of similar errors that were merged into this event.
    type: int
    requirement_level: required
  device_health.error.message:
    description: The kernel's own line, if the kernel log reported the error.
    type: string
    requirement_level: conditionally_required
  device_health.error.replayed:
    description: True if the error happened before the collector started.
    type: bool
    requirement_level: required
  device_health.error.source:
    description: The source that reported the error first. `counter` means that an error counter of the device increased.
    type: string
    enum: [nvml, kernel_log, counter]
    requirement_level: required
  device_health.evidence:
    description: What the processes of a stalled job were doing, as JSON of at most 16 KiB.
    type: string
    requirement_level: conditionally_required
  device_health.factor:
    description: The factor of the score.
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
    description: The id shared by all events of one incident, from a fault to its recovery.
    type: string
    requirement_level: conditionally_required
  device_health.index:
    description: The driver's current index for the GPU.
    type: int
    requirement_level: conditionally_required
  device_health.job.gpus:
    description: The ids of the job's GPUs, separated by commas.
    type: string
    requirement_level: required
  device_health.job.state:
    description: What the job does with its GPUs.
    type: string
    enum: [working, idle, stalled]
    requirement_level: required
  device_health.link_layer:
    description: The link layer of an RDMA port, as the kernel names it.
    type: string
    requirement_level: conditionally_required
  device_health.mig.instance_id:
    description: The id of the GPU instance that contains a MIG device.
    type: int
    requirement_level: conditionally_required
  device_health.mig.profile:
    description: The profile of that GPU instance, such as `1g.10gb`.
    type: string
    requirement_level: conditionally_required
  device_health.minor_number:
    description: The number in the name of an NVIDIA GPU's device file, such as 3 for /dev/nvidia3. It can differ from the index.
    type: int
    requirement_level: conditionally_required
  device_health.nearest_gpu:
    description: The PCI address of the GPU with the shortest PCIe path to an RDMA port.
    type: string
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
    description: "`limit`: there are more processes than `workloads.max_processes`. `unidentified`: the pid is invalid, or not visible to the collector."
    type: string
    enum: [limit, unidentified]
    requirement_level: required
  device_health.opencl.memory.kind:
    description: The kind of memory limit.
    type: string
    enum: [global, local, largest_allocation]
    requirement_level: required
  device_health.pci.address:
    description: The PCI address, as sysfs writes it.
    type: string
    requirement_level: conditionally_required
  device_health.pci.bus_id:
    description: The PCI address of an NVIDIA GPU, as nvidia-smi and dcgm-exporter write it, such as `00000000:1A:00.0`.
    type: string
    requirement_level: conditionally_required
  device_health.problem.kind:
    description: The cause of a problem of the collector itself; docs/troubleshooting.md explains each.
    type: string
    enum: [storage, limit, user_limit, permission, unreadable, slow_driver, frozen, host_shutdown, kubernetes]
    requirement_level: required
  device_health.reason:
    description: Why the device is not `ok`; docs/health.md lists the values.
    type: string
    requirement_level: required
  device_health.repair.state:
    description: The state of a memory repair.
    type: string
    enum: [remap_pending, remap_failed, retirement_pending, channel_pending, tpc_pending]
    requirement_level: required
  device_health.restart.attempt:
    description: The number of the restart attempt. On a fault event, the number of the next attempt, or 0 if there will be none.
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
    description: The maximum number of restart attempts. 0 if there is no limit, or if the target is never restarted.
    type: int
    requirement_level: required
  device_health.restart.output:
    description: The last 2 KiB of the restart command's output.
    type: string
    requirement_level: conditionally_required
  device_health.state.previous:
    description: The previous verdict. It can also be `unknown`.
    type: string
    requirement_level: required
  device_health.status:
    description: The named range that contains the score.
    type: string
    enum: [unknown, healthy, warning, critical, error, offline]
    requirement_level: required
  device_health.suspect.pid:
    description: The process that probably keeps the others waiting.
    type: int
    requirement_level: conditionally_required
  device_health.suspect.rank:
    description: The rank that probably keeps the others waiting.
    type: int
    requirement_level: conditionally_required
  device_health.suspect.reason:
    description: "Why that process is the suspect: `outside_collective`, `dead`, `stopped`, `uninterruptible_sleep` or `faulty_device`."
    type: string
    requirement_level: conditionally_required
  device_health.target.id:
    description: The id of the watchdog target.
    type: string
    requirement_level: required
  device_health.target.state:
    description: The state of the target.
    type: string
    enum: [starting, active, idle, unknown, faulted, restarting, failed, finished]
    requirement_level: required
  device_health.throttling.cause:
    description: The cause of the throttling.
    type: string
    enum: [thermal, power]
    requirement_level: required
  device_health.throttling.reason:
    description: The driver's reason for lowered clocks.
    type: string
    enum: [power_cap, sync_boost, software_thermal, hardware_thermal, power_brake, hardware_slowdown]
    requirement_level: required
  device_health.wear:
    description: "`sram_threshold`: the on-chip memory has had more errors than NVIDIA allows. `unrepairable`: the driver cannot repair the memory."
    type: string
    enum: [sram_threshold, unrepairable]
    requirement_level: required
  device_health.xgmi.state:
    description: The state of the links.
    type: string
    enum: [up, down]
    requirement_level: required
  fault.error.type:
    name_override: error.type
    description: The kind of fault.
    type: string
    enum: [crash, stall, heartbeat_failure, device_error, out_of_memory]
    requirement_level: required
  hardware.error.type:
    name_override: error.type
    description: "`corrected` and `uncorrected` count ECC errors. `deferred` counts uncorrectable errors in memory that no program has read yet. `driver` counts errors that the driver or the kernel reported, such as Xids. `restart` counts the times that macOS restarted the GPU. The others are the counters of an RDMA port."
    type: string
    enum: [corrected, uncorrected, deferred, driver, restart, link_down, link_recovery, symbol, link_integrity, buffer_overrun, receive, transmit_discard]
    requirement_level: required
  hw.driver_version:
    description: The driver's version.
    type: string
    requirement_level: conditionally_required
  hw.firmware_version:
    description: The version of the firmware. For a GPU, that is its VBIOS.
    type: string
    requirement_level: conditionally_required
  hw.gpu.task:
    description: The kind of work.
    type: string
    enum: [general, encoder, decoder]
    requirement_level: required
  hw.id:
    description: "The device: `GPU-<uuid>`, `MIG-<uuid>`, a PCI address, `rdma-<PCI address>-<port>`, `cpu`, `process-<pid>`, or a name from its backend."
    type: string
    requirement_level: required
  hw.limit_type:
    description: The kind of limit. At `max` the driver lowers the clocks, at `high.degraded` the hardware lowers them, and at `high.critical` the device shuts down.
    type: string
    enum: [max, high.degraded, high.critical]
    requirement_level: required
  hw.model:
    description: The model.
    type: string
    requirement_level: conditionally_required
  hw.name:
    description: The name of an RDMA port, such as `mlx5_0:1`. A reboot may change it.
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
  hw.serial_number:
    description: The serial number of the board.
    type: string
    requirement_level: conditionally_required
  hw.state:
    description: The verdict.
    type: string
    enum: [ok, predicted_failure, degraded, failed]
    requirement_level: required
  hw.type:
    description: The kind of hardware.
    type: string
    enum: [gpu, cpu, network]
    requirement_level: required
  hw.vendor:
    description: The vendor.
    type: string
    requirement_level: conditionally_required
  involved.container:
    name_override: k8s.container.name
    description: The name of the container that the device is allocated to, if there is exactly one.
    type: string
    requirement_level: conditionally_required
  involved.container.id:
    name_override: container.id
    description: The container of the process named in the error, or the container shared by all processes on the device.
    type: string
    requirement_level: conditionally_required
  involved.executable:
    name_override: process.executable.name
    description: The executable name of the process named in the error.
    type: string
    requirement_level: conditionally_required
  involved.hw.id:
    name_override: hw.id
    description: The device involved, if known.
    type: string
    requirement_level: conditionally_required
  involved.namespace:
    name_override: k8s.namespace.name
    description: The namespace of the container that the device is allocated to, if there is exactly one.
    type: string
    requirement_level: conditionally_required
  involved.pod:
    name_override: k8s.pod.name
    description: The pod of the container that the device is allocated to, if there is exactly one.
    type: string
    requirement_level: conditionally_required
  involved.pod.uid:
    name_override: k8s.pod.uid
    description: The pod of the process named in the error, or the pod shared by all processes on the device.
    type: string
    requirement_level: conditionally_required
  involved.process.pid:
    name_override: process.pid
    description: The process named in the error. It may only have called the driver, without causing the error.
    type: int
    requirement_level: conditionally_required
  involved.slurm.job.id:
    name_override: slurm.job.id
    description: The Slurm job of the process named in the error, or the job shared by all processes on the device.
    type: string
    requirement_level: conditionally_required
  job.container.id:
    name_override: container.id
    description: The container that is the job.
    type: string
    requirement_level: conditionally_required
  job.id:
    name_override: device_health.job.id
    description: The id of the job.
    type: string
    requirement_level: required
  job.namespace:
    name_override: k8s.namespace.name
    description: The namespace of the pod that is the job.
    type: string
    requirement_level: conditionally_required
  job.pod:
    name_override: k8s.pod.name
    description: The pod that is the job.
    type: string
    requirement_level: conditionally_required
  job.pod.uid:
    name_override: k8s.pod.uid
    description: The uid of the pod that is the job.
    type: string
    requirement_level: conditionally_required
  job.process.pid:
    name_override: process.pid
    description: The first process of the process tree that is the job.
    type: int
    requirement_level: conditionally_required
  job.slurm.id:
    name_override: slurm.job.id
    description: The Slurm job that the job or the target belongs to.
    type: string
    requirement_level: conditionally_required
  job.user.name:
    name_override: user.name
    description: The user who runs the job, or the uid if it has no name.
    type: string
    requirement_level: conditionally_required
  memory.error.type:
    name_override: error.type
    description: The kind of ECC error that caused the repair.
    type: string
    enum: [corrected, uncorrected]
    requirement_level: required
  network.io.direction:
    description: The direction, from the device's side.
    type: string
    enum: [transmit, receive]
    requirement_level: required
  new.hw.state:
    name_override: hw.state
    description: The new verdict. It can also be `unknown`.
    type: string
    requirement_level: required
  nvlink.error.type:
    name_override: error.type
    description: The kind of link error.
    type: string
    enum: [replay, recovery, crc, receive, integrity, failed_recovery, effective, symbol]
    requirement_level: required
  process.exit.code:
    description: The exit status of the last restart's command, or -1 if it did not exit by itself.
    type: int
    requirement_level: conditionally_required
  system.memory.state:
    description: The state of the memory. Memory that the kernel can reclaim counts as `free`.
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
    description: 1 for each container that the kubelet allocated the device to.
    unit: "{allocation}"
    gauge: {value_type: int}
    attributes: [hw.id, allocated.namespace, allocated.pod, allocated.container]
  device_health.available:
    enabled: true
    stability: development
    description: 1 if the device responds.
    extended_documentation: Absent while the device cannot be read for a reason other than a device fault, such as a pause.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.backend.up:
    enabled: true
    stability: development
    description: 1 if the backend can read its devices.
    extended_documentation: Absent for a backend that is not listed in the configuration and has nothing to read on this host.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [device_health.backend]
  device_health.consecutive_failures:
    enabled: true
    stability: development
    description: Failed reads since the last successful read.
    unit: "{read}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.events.dropped:
    enabled: true
    stability: development
    description: Events lost to a full queue or a permanent pipeline error.
    unit: "{event}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
  device_health.fabric.health.mask:
    enabled: false
    stability: development
    description: The health of the NVLink fabric, as NVML's bit mask. A healthy GPU's mask is usually not 0.
    extended_documentation: The verdict already includes this information.
    unit: "{mask}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.fabric.health.summary:
    enabled: true
    stability: development
    description: The health of the NVLink fabric, as NVML's code. 1 is healthy, 2 is unhealthy and 3 is limited capacity.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.fabric.state:
    enabled: true
    stability: development
    description: The state of the GPU's registration with the NVLink fabric, as NVML's code. 1 is not started, 2 is in progress and 3 is completed.
    unit: "{state}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.fabric.status:
    enabled: false
    stability: development
    description: The result of a completed registration with the NVLink fabric, as NVML's return code. 0 is success.
    extended_documentation: The verdict already includes this information.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.gpu.activity:
    enabled: true
    stability: development
    description: Fraction of the interval in which the unit was busy.
    extended_documentation: For `dram`, the fraction of the bandwidth used. Apple GPUs report `renderer` and `tiler`. NVIDIA Hopper and later report the other units.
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
  device_health.gpu.clock.limit:
    enabled: true
    stability: development
    description: The highest GPU clock.
    unit: Hz
    gauge: {value_type: int}
    attributes: [hw.id, device_health.clock.domain]
  device_health.gpu.last_xid:
    enabled: true
    stability: development
    description: The code of an NVIDIA GPU's last Xid.
    extended_documentation: Absent until there is one, and again after the GPU is reset or cleared.
    unit: "{code}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.gpu.memory.activity:
    enabled: true
    stability: development
    description: Fraction of time in which memory was read or written.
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
    description: 1 while a memory repair is in this state.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.repair.state]
  device_health.gpu.memory.reserved:
    enabled: true
    stability: development
    description: GPU memory that the driver and the firmware keep for themselves.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.gpu.memory.retired_pages:
    enabled: true
    stability: development
    description: Memory pages taken out of use.
    unit: "{page}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, memory.error.type]
  device_health.gpu.memory.worn:
    enabled: true
    stability: development
    description: 1 while the driver reports that the memory is worn in this way.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.wear]
  device_health.gpu.occupancy:
    enabled: true
    stability: development
    description: Resident warps as a fraction of the maximum, over the interval.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  device_health.gpu.recovery_action:
    enabled: false
    stability: development
    description: The recovery action that the driver requests, as NVML's code.
    extended_documentation: The verdict already includes this information.
    unit: "{action}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.gpu.shared_memory.free:
    enabled: true
    stability: development
    description: Free host memory.
    extended_documentation: Metal only.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.gpu.shared_memory.limit:
    enabled: true
    stability: development
    description: Host memory that the GPU may use.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.gpu.shared_memory.usage:
    enabled: true
    stability: development
    description: Host memory that the GPU uses.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.info:
    enabled: true
    stability: development
    description: Always 1. The attributes identify the device.
    unit: "{device}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.backend, hw.vendor, hw.model, hw.serial_number, hw.firmware_version, hw.driver_version, device_health.pci.address, device_health.pci.bus_id, device_health.index, device_health.minor_number, hw.parent, device_health.mig.instance_id, device_health.mig.profile, hw.name, device_health.link_layer, device_health.nearest_gpu]
  device_health.job.gpu:
    enabled: true
    stability: development
    description: 1 for each GPU that the job uses or is allocated.
    unit: "{device}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.job.idle.time:
    enabled: true
    stability: development
    description: The total time for which none of the job's GPUs was busy, since the collector found the job.
    unit: s
    sum: {value_type: double, monotonic: true, aggregation_temporality: cumulative}
  device_health.job.state:
    enabled: true
    stability: development
    description: 1 for the current state of the job, and 0 for the others. All are 0 while the state is unknown.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [device_health.job.state]
  device_health.nvlink.bit_error_rate:
    enabled: true
    stability: development
    description: The highest bit error rate among the NVLinks that are up. NVLink 5 and later report it.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id, nvlink.error.type]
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
    description: NVLinks in this state.
    unit: "{link}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.nvlink.state]
  device_health.nvlink.switch_links:
    enabled: false
    stability: development
    description: NVLinks that end at an NVSwitch.
    unit: "{link}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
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
    description: Maximum clock reported by OpenCL.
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
    description: Memory limit reported by OpenCL.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.opencl.memory.kind]
  device_health.pcie.generation:
    enabled: true
    stability: development
    description: Current PCIe generation.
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
    description: Retransmitted PCIe packets.
    unit: "{replay}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.pcie.width:
    enabled: true
    stability: development
    description: Current PCIe lanes.
    unit: "{lane}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.pcie.width.limit:
    enabled: false
    stability: development
    description: Maximum PCIe lanes of the GPU in this slot.
    unit: "{lane}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.port.link.up:
    enabled: false
    stability: development
    description: 1 if the RDMA port has a physical link, even if it is not active.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id]
  device_health.power.limit:
    enabled: true
    stability: development
    description: Enforced power limit.
    unit: W
    gauge: {value_type: double}
    attributes: [hw.id]
  device_health.problems:
    enabled: true
    stability: development
    description: The number of the collector's own problems of each kind. `devicehealth doctor` describes them.
    unit: "{problem}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [device_health.problem.kind]
  device_health.process.gpu.memory.usage:
    enabled: true
    stability: development
    description: GPU memory that the process uses.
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
    description: Resident memory not backed by a file.
    extended_documentation: Linux only.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.processes.omitted:
    enabled: true
    stability: development
    description: Processes on the GPU that have no series of their own.
    extended_documentation: Absent while no process is omitted.
    unit: "{process}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.omission.reason]
  device_health.rejected_readings:
    enabled: true
    stability: development
    description: Readings omitted as implausible.
    extended_documentation: Absent until the first reading is rejected.
    unit: "{reading}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id]
  device_health.score:
    enabled: true
    stability: development
    description: Suitability of the device for new work, 0 to 1.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  device_health.score.factor:
    enabled: true
    stability: development
    description: One factor of the score.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id, device_health.factor]
  device_health.status:
    enabled: true
    stability: development
    description: 1 for the current status (score range), 0 for the others.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.status]
  device_health.temperature.margin:
    enabled: true
    stability: development
    description: Degrees below the operating limit.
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
  device_health.temperature.margin.memory_limit:
    enabled: false
    stability: development
    description: The margin at which the driver lowers the clocks to cool the memory.
    unit: Cel
    gauge: {value_type: double}
    attributes: [hw.id]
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
    description: 1 while clocks are lowered for this reason.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.throttling.reason]
  device_health.throttling.time:
    enabled: true
    stability: development
    description: Total time with clocks lowered for this reason.
    extended_documentation: "`hardware_thermal` and `power_brake` need driver 575 or later. No time is reported for `hardware_slowdown`."
    unit: s
    sum: {value_type: double, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.throttling.reason]
  device_health.verdict:
    enabled: true
    stability: development
    description: 1 while the verdict is not ok, with the reason and the action.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [hw.id, device_health.reason, device_health.action, cause.error.code]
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
    description: Watched targets.
    unit: "{target}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
  device_health.watchdog.breaker:
    enabled: true
    stability: development
    description: 1 for the state of the circuit breaker, and 0 for the others.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [device_health.target.id, user.id, job.slurm.id, device_health.breaker.state]
  device_health.watchdog.ended:
    enabled: true
    stability: development
    description: 1 for a job that has ended with a fault and is not restarted. Other targets have no data point.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [device_health.target.id, user.id, job.slurm.id]
  device_health.watchdog.faults:
    enabled: true
    stability: development
    description: The target's faults.
    unit: "{fault}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [device_health.target.id, user.id, job.slurm.id]
  device_health.watchdog.progress:
    enabled: true
    stability: development
    description: Items that the target has processed.
    unit: "{item}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [device_health.target.id, user.id, job.slurm.id]
  device_health.watchdog.progress.age:
    enabled: true
    stability: development
    description: Time since the last progress.
    unit: s
    gauge: {value_type: double}
    attributes: [device_health.target.id, user.id, job.slurm.id]
  device_health.watchdog.progress.longest_gap:
    enabled: true
    stability: development
    description: Longest time without progress with work pending.
    extended_documentation: Set the stall timeout higher than this.
    unit: s
    gauge: {value_type: double}
    attributes: [device_health.target.id, user.id, job.slurm.id]
  device_health.watchdog.restarts:
    enabled: true
    stability: development
    description: Attempts to restart the target.
    unit: "{attempt}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [device_health.target.id, user.id, job.slurm.id]
  device_health.watchdog.state:
    enabled: true
    stability: development
    description: 1 for the current state of the target, 0 for the others.
    unit: "{status}"
    gauge: {value_type: int}
    attributes: [device_health.target.id, user.id, job.slurm.id, device_health.target.state]
  device_health.xgmi.links:
    enabled: true
    stability: development
    description: The XGMI links between AMD GPUs, by state. Disabled links are not counted.
    unit: "{link}"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, device_health.xgmi.state]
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
    description: Device errors.
    unit: "{error}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, hw.type, hardware.error.type]
  hw.fan.speed:
    enabled: true
    stability: development
    description: Fan speed.
    extended_documentation: Sent with the unit `rpm`, as the semantic conventions require. 0 is normal for an idle GPU.
    unit: "{rpm}"
    gauge: {value_type: int}
    attributes: [hw.id]
  hw.fan.speed_ratio:
    enabled: true
    stability: development
    description: Fan speed setting, as a ratio.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  hw.gpu.io:
    enabled: true
    stability: development
    description: PCIe traffic.
    extended_documentation: NVIDIA only, from the second read on. Before Hopper it is an estimate, from a 20 ms sample of the rate after each read.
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
    extended_documentation: Excludes memory reserved by the driver, except on drivers before 510 and under WSL.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  hw.gpu.memory.utilization:
    enabled: true
    stability: development
    description: Fraction of GPU memory in use.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id]
  hw.gpu.utilization:
    enabled: true
    stability: development
    description: Fraction of time spent on the task.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id, hw.gpu.task]
  hw.network.bandwidth.limit:
    enabled: true
    stability: development
    description: The rate of the RDMA port's link.
    extended_documentation: Absent while the port is not active.
    unit: By/s
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  hw.network.io:
    enabled: true
    stability: development
    description: Traffic over the RDMA port.
    unit: By
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, network.io.direction]
  hw.network.packets:
    enabled: true
    stability: development
    description: Packets over the RDMA port.
    unit: "{packet}"
    sum: {value_type: int, monotonic: true, aggregation_temporality: cumulative}
    attributes: [hw.id, network.io.direction]
  hw.network.up:
    enabled: true
    stability: development
    description: 1 if the RDMA port is active.
    unit: "1"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id]
  hw.power:
    enabled: true
    stability: development
    description: Power draw.
    extended_documentation: Averaged over one second on GPUs that support it.
    unit: W
    gauge: {value_type: double}
    attributes: [hw.id, hw.type]
  hw.status:
    enabled: true
    stability: development
    description: 1 for the verdict on the device, and 0 for the others.
    extended_documentation: Every state is 0 while the verdict is unknown. Load never changes the verdict.
    unit: "1"
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, hw.type, hw.state]
  hw.temperature:
    enabled: true
    stability: development
    description: Temperature.
    extended_documentation: For `cpu`, the temperature of the hottest package.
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
    description: CPU use as a fraction of the process's limit.
    extended_documentation: The limit is the quota or CPU set of its cgroup. Without one, it is all of the host's processors.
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
    description: Memory use as a fraction of the process's limit.
    extended_documentation: The limit is the memory limit of its cgroup. Without one, it is the host's memory.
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
    description: Fraction of all processors' time since the last read.
    extended_documentation: The sum of the two modes is the host's total CPU utilization.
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
    description: Host memory in this state.
    unit: By
    sum: {value_type: int, monotonic: false, aggregation_temporality: cumulative}
    attributes: [hw.id, system.memory.state]
  system.memory.utilization:
    enabled: true
    stability: development
    description: Fraction of host memory in this state.
    unit: "1"
    gauge: {value_type: double}
    attributes: [hw.id, system.memory.state]

# Every event also has log.record.uid and device_health.event.sequence.
events:
  device_health.device.anomaly:
    enabled: true
    description: A GPU differs from its own history, or from other GPUs of the same model on the host. Severity is WARN.
    attributes: [hw.id, device_health.anomaly.kind, device_health.anomaly.value, device_health.anomaly.baseline, device_health.incident.id]
  device_health.device.error:
    enabled: true
    description: A device reported an error. Severity is ERROR if the error makes the device `failed`, INFO if it is only informational, and otherwise WARN.
    attributes: [hw.id, device_health.error.code, device_health.error.class, device_health.action, device_health.error.count, device_health.error.source, device_health.error.replayed, device_health.error.message, involved.process.pid, involved.executable, involved.container.id, involved.pod.uid, involved.slurm.job.id, involved.namespace, involved.pod, involved.container]
  device_health.device.state:
    enabled: true
    description: The verdict on a device changed. Severity is ERROR for `failed`, INFO for `ok`, and otherwise WARN.
    attributes: [hw.id, new.hw.state, device_health.state.previous, device_health.reason, device_health.action, cause.error.code, device_health.incident.id]
  device_health.job.recovery:
    enabled: true
    description: A stalled job works again, or has become idle. Severity is INFO.
    attributes: [job.id, job.slurm.id, job.pod.uid, job.namespace, job.pod, job.container.id, job.process.pid, job.user.name, device_health.job.gpus, device_health.downtime, device_health.incident.id]
  device_health.job.stall:
    enabled: true
    description: A GPU of a job has been busy on little power for `health.baselines.stall_after`, while nothing advanced. Severity is WARN.
    attributes: [job.id, job.slurm.id, job.pod.uid, job.namespace, job.pod, job.container.id, job.process.pid, job.user.name, device_health.job.gpus, device_health.suspect.pid, device_health.suspect.rank, device_health.suspect.reason, device_health.evidence, device_health.incident.id]
  device_health.watchdog.breaker:
    enabled: true
    description: A target's circuit breaker changed state. Severity is WARN for `open`, and otherwise INFO.
    attributes: [device_health.target.id, user.id, job.slurm.id, device_health.breaker.state, device_health.breaker.reason, device_health.incident.id]
  device_health.watchdog.fault:
    enabled: true
    description: A target crashed, stalled or stopped responding. Severity is WARN.
    attributes: [device_health.target.id, user.id, job.slurm.id, fault.error.type, device_health.restart.attempt, device_health.restart.max_attempts, involved.hw.id, device_health.suspect.pid, device_health.suspect.rank, device_health.suspect.reason, device_health.evidence, device_health.incident.id]
  device_health.watchdog.finished:
    enabled: true
    description: A target ended normally. Severity is INFO.
    attributes: [device_health.target.id, user.id, job.slurm.id, device_health.incident.id]
  device_health.watchdog.permanent_failure:
    enabled: true
    description: A target has used all of its restart attempts. Severity is ERROR.
    attributes: [device_health.target.id, user.id, job.slurm.id, fault.error.type, device_health.restart.attempts, device_health.fault.total, device_health.restart.error, process.exit.code, device_health.restart.output, device_health.incident.id]
  device_health.watchdog.postponed:
    enabled: true
    description: A restart is postponed. This does not count as an attempt. Severity is WARN.
    attributes: [device_health.target.id, user.id, job.slurm.id, fault.error.type, device_health.restart.error, device_health.incident.id]
  device_health.watchdog.recovery:
    enabled: true
    description: A target runs and makes progress again. Severity is INFO.
    attributes: [device_health.target.id, user.id, job.slurm.id, fault.error.type, device_health.restart.attempts, device_health.downtime, process.exit.code, device_health.restart.output, device_health.incident.id]
  device_health.watchdog.restart:
    enabled: true
    description: A restart ran its command, or failed. Severity is WARN if it failed, and otherwise INFO.
    attributes: [device_health.target.id, user.id, job.slurm.id, fault.error.type, device_health.restart.attempt, device_health.restart.max_attempts, device_health.restart.error, process.exit.code, device_health.restart.output, device_health.incident.id]
