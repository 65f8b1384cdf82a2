# The classes are model-labelled, from NVIDIA's Xid catalogue and the Linux drivers' messages.
#
# state is the verdict after one error. fatal names the class that a code moves
# to when the kernel log calls the error fatal.

- name: application_error
  kind: application
  state: ok
  action: restart_workload
  clears: at_once
  codes:
    11: A program sent the GPU malformed commands
    13: A program's kernel raised an exception
    25: A program sent the GPU commands that are not allowed
    31: A program touched GPU memory that it has not mapped
    32: A program's command stream arrived damaged
    69: A program misused the graphics engine
    137: A program made an NVLink access that it has no right to
    amd_page_fault: A program touched GPU memory that it has not mapped
    amd_soft_recovery: A program's job ran too long and was cancelled
    intel_context_reset: A program's context was reset after it hung
    intel_page_fault: A program touched GPU memory that it has not mapped

# These also come when a job is merely killed, so they ask for nothing.
- name: application_stopped
  kind: application
  state: ok
  action: none
  clears: at_once
  codes:
    43: The driver stopped a program's work
    45: The driver tore down a program's work after an error or a kill

- name: out_of_memory
  kind: application
  state: ok
  action: restart_workload
  clears: at_once
  codes:
    oom_kill: The kernel killed a process to free host memory

# One such error is announced again for every channel of the program it hit. As
# uncorrected errors, those repeats would fail a GPU that has recovered.
- name: contained_memory_error
  kind: application
  state: ok
  action: restart_workload
  clears: at_once
  codes:
    94: A memory error was confined to one program
    amd_ras_poison: A program read memory that was marked as damaged

- name: recovered_error
  kind: uncorrected
  state: ok
  action: restart_workload
  clears: at_once
  codes:
    8: Work on the GPU timed out
    68: The video decoder faulted
    amd_ring_timeout: A job on one of the GPU's queues timed out
    gpu_restart: macOS restarted the GPU
    intel_gpu_hang: An engine stopped making progress
    intel_job_timeout: A job timed out

- name: driver_error
  kind: uncorrected
  state: ok
  action: none
  clears: at_once
  codes:
    38: The driver's firmware reported an error
    44: The GPU faulted while changing between programs

- name: corrected_error
  kind: corrected
  state: ok
  action: none
  clears: at_once
  codes:
    121: The link between CPU and GPU reported errors that it survived
    amd_ras_correctable: The GPU corrected a hardware error
    apei_corrected: The firmware reported a corrected hardware error
    ecc_corrected: The count of corrected memory errors rose
    edac_ce: An error in host memory was corrected
    intel_corrected_error: The GPU corrected a hardware error
    mce: The processor corrected a hardware error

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
    sxid_*: An NVSwitch reported an error

# Steps of a recovery and remarks on another error, which is the one that counts.
- name: notice
  kind: informational
  state: ok
  action: none
  clears: at_once
  codes:
    93: The GPU's InfoROM has been written more often than it is rated for
    154: The recovery that the driver asks for has changed
    157: A faulty part of the GPU could not be taken out of use
    171: More about a double-bit error, in device memory
    172: More about a double-bit error, in on-chip memory
    amd_ras_aca: The GPU logged hardware events
    amd_reset: The driver began to reset the GPU
    amd_reset_succeeded: The driver reset the GPU
    amd_ring_reset: The driver began to reset one queue
    amd_ring_reset_failed: One queue could not be reset, so the whole GPU will be
    amd_ring_reset_succeeded: The driver reset one queue
    amd_vram_lost: A reset wiped the GPU's memory
    apei: The firmware reported a hardware event
    intel_engine_reset: The driver reset one engine
    intel_engine_reset_failed: One engine could not be reset, so the whole GPU will be
    intel_reset: The driver began to reset the GPU
    intel_reset_succeeded: The driver reset the GPU
    mce_logged: The processor logged hardware events

- name: memory_replaced
  kind: informational
  state: predicted_failure
  action: inspect
  clears: quiet
  codes:
    page_retired: A page of memory was taken out of use
    row_remapped: A row of memory was given a spare

- name: frequent_corrections
  kind: corrected
  state: predicted_failure
  action: inspect
  clears: quiet
  codes:
    92: Single-bit memory errors are coming fast

- name: repair_pending
  kind: informational
  state: predicted_failure
  action: reset_device
  clears: reset
  codes:
    63: A faulty memory row or page will be replaced at the next reset
    156: A faulty part of the GPU will be out of use after the next reset

- name: worn_memory
  kind: informational
  state: predicted_failure
  action: inspect
  clears: reset
  codes:
    amd_bad_page_threshold: The GPU has retired as many memory pages as it may

# NVIDIA advises a reset for 109, but a program can cause it, and the GPU often
# goes on to run the next one. Repeats still add up to a failure.
- name: stuck_work
  kind: uncorrected
  state: degraded
  action: restart_workload
  clears: quiet
  codes:
    109: The GPU took too long to change between programs
    151: An encryption key could not be renewed

- name: hardware_error
  kind: uncorrected
  state: degraded
  action: inspect
  clears: quiet
  codes:
    54: A power cable is not supplying the GPU
    74: An NVLink reported an error
    apei_uncorrected: The firmware reported a hardware error that was not corrected
    intel_hardware_error: The GPU reported a hardware error that was not corrected
    mce_uncorrected: The processor found a hardware error that it could not correct

- name: uncorrectable_memory_error
  kind: uncorrected
  state: failed
  action: reset_device
  clears: reset
  codes:
    48: GPU memory had a double-bit error
    95: A memory error may have reached every program on the GPU
    140: The driver could not deal with a memory error
    amd_ras_uncorrectable: The GPU had an error that it could not correct
    ecc_uncorrected: The count of uncorrected memory errors rose

- name: remap_failure
  kind: uncorrected
  state: failed
  action: reset_device
  clears: reset
  codes:
    64: A faulty memory row or page could not be replaced

- name: reset_required
  kind: uncorrected
  state: failed
  action: reset_device
  clears: reset
  codes:
    46: The GPU no longer runs its work
    62: A controller inside the GPU has stopped
    110: The GPU tripped a security check
    119: The GPU's system processor did not answer in time
    120: The GPU's system processor faulted
    136: A link could not be brought up
    143: The GPU could not be started
    155: Software declared an NVLink faulty
    158: The GPU timed out and cannot go on
    amd_wedged: The driver has given up on the GPU
    intel_fatal_error: The GPU reported a fatal hardware error
    intel_wedged: The driver has given up on the GPU

- name: fatal_link_error
  kind: uncorrected
  state: failed
  action: reset_device
  clears: reset

- name: reboot_required
  kind: uncorrected
  state: failed
  action: reboot_node
  clears: reset
  codes:
    79: The GPU has dropped off the PCIe bus
    amd_reset_failed: The driver could not reset the GPU

- name: host_failure
  kind: uncorrected
  state: failed
  action: inspect
  clears: reset
  codes:
    edac_ue: An error in host memory could not be corrected
    mce_exception: A hardware error interrupted the processor

# Every code that is not listed.
- name: unknown
  kind: informational
  state: ok
  action: none
  clears: at_once
