# These classes are model-labelled: a language model assigned them from NVIDIA's Xid catalogue and nverror.h, and from
# the Linux drivers' messages.
#
# state is the verdict after one error. fatal names the class that applies instead when the kernel log marks the error as fatal.
# reason, if it is given, replaces device_error as the reason of the verdict.

- name: application_error
  kind: application
  state: ok
  action: restart_workload
  clears: at_once
  codes:
    11: Malformed commands from a program
    13: Exception in a program's GPU kernel
    25: Illegal commands from a program
    31: GPU page fault in a program
    32: Corrupted command stream from a program
    69: Invalid use of the graphics engine by a program
    80: Commands from a program failed their checksum
    108: Access through NVLink to an address that the other GPU has not mapped
    137: NVLink access without permission by a program
    amd_illegal_command: Illegal commands from a program
    amd_page_fault: GPU page fault in a program
    amd_queue_reset: Compute queues of a program reset after a hang
    amd_shader_error: Exception in a program's GPU kernel
    amd_soft_recovery: Job cancelled after a timeout
    intel_context_reset: Program context reset after a hang
    intel_page_fault: GPU page fault in a program

# These errors also occur when a job is simply killed, so they need no action.
- name: application_stopped
  kind: application
  state: ok
  action: none
  clears: at_once
  codes:
    43: Program stopped by the driver
    45: Driver cleanup after a program failed or was killed
    174: Program killed by the driver

- name: out_of_memory
  kind: application
  state: ok
  action: restart_workload
  clears: at_once
  codes:
    oom_kill: Process killed because the host or its cgroup ran out of memory

# The driver repeats one such error for every channel of the affected program. If the repeats counted as uncorrected errors, they
# would fail a GPU that has recovered.
- name: contained_memory_error
  kind: application
  state: ok
  action: restart_workload
  clears: at_once
  fatal: uncorrectable_memory_error
  codes:
    94: Memory error contained to one program
    amd_ras_poison: Program read memory that is marked as corrupted

- name: recovered_error
  kind: uncorrected
  state: ok
  action: restart_workload
  clears: at_once
  codes:
    8: GPU work timed out
    39: Copy engine error
    40: Copy engine error
    41: Copy engine error
    47: Video encoder error
    60: Security engine error
    65: Video encoder error
    68: Video decoder error
    70: Copy engine error
    71: Copy engine error
    72: Copy engine error
    73: Video encoder error
    75: Copy engine error
    76: Copy engine error
    77: Copy engine error
    82: JPEG decoder error
    83: Video decoder error
    84: Video decoder error
    85: Copy engine error
    86: Optical flow engine error
    88: Video decoder error
    89: Video decoder error
    96: Video decoder error
    97: Video decoder error
    98: Video decoder error
    99: JPEG decoder error
    100: JPEG decoder error
    101: JPEG decoder error
    102: JPEG decoder error
    103: JPEG decoder error
    104: JPEG decoder error
    105: JPEG decoder error
    126: Copy engine error
    127: Copy engine error
    128: Copy engine error
    129: Copy engine error
    130: Copy engine error
    131: Copy engine error
    132: Copy engine error
    133: Copy engine error
    134: Copy engine error
    135: Copy engine error
    139: Optical flow engine error
    142: Video encoder error
    amd_ring_timeout: Job timed out on a GPU queue
    gpu_restart: GPU restarted by macOS
    intel_gpu_hang: GPU engine hang
    intel_job_timeout: GPU job timed out

- name: driver_error
  kind: uncorrected
  state: ok
  action: none
  clears: at_once
  codes:
    37: Request that the firmware does not implement
    38: Driver firmware error
    44: GPU fault during a context switch
    66: Forbidden register access by the driver
    67: Request from the driver rejected by the firmware
    78: Virtual GPU could not start
    141: Error in the fast path for submitting work
    152: Memory access error in the deep learning accelerator
    153: Deep learning accelerator timed out
    166: NVLink traffic before encryption was set up
    170: Error on an encrypted NVLink

# The link still works. If the kernel then cannot recover the device, that is an error of its own.
- name: bus_error
  kind: uncorrected
  state: ok
  action: none
  clears: at_once
  codes:
    pcie_nonfatal: Uncorrected PCIe error that is not fatal

- name: corrected_error
  kind: corrected
  state: ok
  action: none
  clears: at_once
  codes:
    121: Corrected errors on the link between CPU and GPU
    176: Corrected PCIe errors
    amd_ras_correctable: Corrected GPU hardware error
    apei_corrected: Corrected hardware error reported by firmware
    ecc_corrected: Corrected memory error count increased
    edac_ce: Corrected host memory error
    intel_corrected_error: Corrected GPU hardware error
    mce: Corrected processor error
    pcie_corrected: Corrected PCIe error

- name: link_error
  kind: corrected
  state: ok
  action: none
  clears: at_once
  fatal: fatal_link_error
  codes:
    144: NVLink error in the SAW unit
    145: NVLink error in the RLW unit
    146: NVLink error in the TLW unit
    147: NVLink error in the TREX unit
    148: NVLink error in the NVLPW_CTRL unit
    149: NVLink error in the NETIR unit
    150: NVLink error in the MSE unit
    sxid_*: NVSwitch error

# Steps of a recovery, and details of another error. Only that other error is counted.
- name: notice
  kind: informational
  state: ok
  action: none
  clears: at_once
  codes:
    93: InfoROM write limit exceeded
    106: Test message from the management controller
    107: Test message from the management controller
    154: Recovery action requested by the driver has changed
    157: Faulty GPU unit could not be retired
    162: Power smoothing is on again
    163: Power smoothing has switched off
    164: Power smoothing circuit is nearly worn out
    165: Power smoothing circuit is worn out
    171: Details of an uncorrectable error in device memory
    172: Details of an uncorrectable error in on-chip memory
    amd_ras_aca: GPU hardware events logged
    amd_reset: GPU reset started
    amd_reset_succeeded: GPU reset succeeded
    amd_ring_reset: Queue reset started
    amd_ring_reset_failed: Queue reset failed; a GPU reset follows
    amd_ring_reset_succeeded: Queue reset succeeded
    amd_vram_lost: GPU memory contents lost in a reset
    apei: Hardware event reported by firmware
    intel_engine_reset: Engine reset
    intel_engine_reset_failed: Engine reset failed; a GPU reset follows
    intel_reset: GPU reset started
    intel_reset_succeeded: GPU reset succeeded
    mce_logged: Machine check events logged
    pcie_fatal_unlocated: Fatal PCIe error of one of the devices below the same root port

- name: memory_replaced
  kind: informational
  state: predicted_failure
  action: inspect
  clears: quiet
  codes:
    amd_ras_deferred: Uncorrectable error in memory that no program has read yet
    page_retired: Memory page retired
    row_remapped: Memory row remapped

- name: frequent_corrections
  kind: corrected
  state: predicted_failure
  action: inspect
  clears: quiet
  codes:
    92: High rate of single-bit memory errors

- name: repair_pending
  kind: informational
  state: predicted_failure
  action: reset_device
  clears: reset
  codes:
    63: Faulty memory row or page will be replaced at the next reset
    156: Faulty GPU unit will be retired at the next reset
    160: Faulty memory channel will be retired at the next reset

- name: worn_memory
  kind: informational
  state: predicted_failure
  action: inspect
  clears: reset
  codes:
    161: Faulty memory channel could not be retired
    168: Less memory is usable because of errors in a protected region
    amd_bad_page_threshold: Retired memory pages are at or near their limit

# NVIDIA advises a reset for Xid 109, but a program can cause it, and the GPU often runs the next program normally. Repeated
# errors still fail the GPU.
- name: stuck_work
  kind: uncorrected
  state: degraded
  action: restart_workload
  clears: quiet
  codes:
    109: Context switch timed out
    151: Encryption key rotation failed
    amd_queue_timeout: Compute queues did not respond in time

- name: hardware_error
  kind: uncorrected
  state: degraded
  action: inspect
  clears: quiet
  codes:
    54: Auxiliary power cable supplies no power
    amd_critical_temperature: GPU reached its shutdown temperature
    amd_firmware_timeout: Power management firmware did not respond
    apei_uncorrected: Uncorrected hardware error reported by firmware
    intel_hardware_error: Uncorrected GPU hardware error
    mce_uncorrected: Uncorrected processor error

- name: uncorrectable_memory_error
  kind: uncorrected
  state: failed
  action: reset_device
  clears: reset
  codes:
    48: Uncorrectable memory error
    95: Uncontained memory error that may affect every program on the GPU
    140: Memory error that the driver could not recover from
    amd_ras_uncorrectable: Uncorrectable GPU hardware error
    ecc_uncorrected: Uncorrected memory error count increased

- name: remap_failure
  kind: uncorrected
  state: failed
  action: reset_device
  clears: reset
  codes:
    64: Faulty memory row or page could not be replaced

- name: reset_required
  kind: uncorrected
  state: failed
  action: reset_device
  clears: reset
  codes:
    46: GPU stopped processing
    62: Internal microcontroller halted
    110: GPU security fault
    119: GPU system processor timed out
    120: GPU system processor error
    136: Link training failed
    143: GPU initialization failed
    155: NVLink error reported by software
    158: Fatal GPU timeout
    159: Request over the link between CPU and GPU failed
    167: Fatal PCIe timeout
    169: Security microcontroller halted
    175: GPU system processor timed out because of a memory error
    amd_resume_failed: GPU did not resume after a suspend
    amd_wedged: GPU marked as unusable by the driver
    gpu_unavailable: GPU marked as unavailable by the driver
    intel_fatal_error: Fatal GPU hardware error
    intel_wedged: GPU marked as unusable by the driver

# This follows an amd_queue_timeout, which has counted the hang already. The driver usually resets the GPU by itself.
- name: hung_queues
  kind: informational
  state: failed
  action: reset_device
  clears: reset
  codes:
    amd_queue_hang: Compute queues are hung until the GPU is reset

- name: fatal_link_error
  kind: uncorrected
  state: failed
  action: reset_device
  clears: reset
  codes:
    74: NVLink error
    173: Link between CPU and GPU failed
    pcie_fatal: Fatal PCIe error

- name: reboot_required
  kind: uncorrected
  state: failed
  action: reboot_node
  clears: reset
  codes:
    79: GPU has fallen off the PCIe bus
    amd_lost: GPU has fallen off the PCIe bus
    amd_reset_failed: GPU reset failed
    pcie_recovery_failed: Kernel could not recover the device from a PCIe error

- name: start_failed
  kind: uncorrected
  state: failed
  action: inspect
  clears: reset
  codes:
    compute_start_failed: Driver started the GPU without its compute engines
    driver_start_failed: Driver could not start the device

- name: host_failure
  kind: uncorrected
  state: failed
  action: inspect
  clears: reset
  codes:
    edac_ue: Uncorrected host memory error
    mce_exception: Machine check exception

# Every code that is not listed.
- name: unknown
  kind: informational
  state: ok
  action: none
  clears: at_once
