# Recording rules that give NVIDIA GPUs' metrics the names, units and labels of dcgm-exporter's default counters.
# docs/dcgm-exporter.md lists what differs. The rules must stay in one group, because each uses the ones above it.
groups:
  - name: devicehealth.dcgm_names
    rules:
      # One series for each GPU and MIG instance. For 30 s after a label changes, the exporter serves two,
      # and the newer one has fewer samples. A scrape may add the namespace, pod and container of the collector itself.
      # A GPU is left out while a real dcgm-exporter reports it, so that no sum counts it twice.
      - record: hw_id:device_health_dcgm:info
        expr: |
          group without (
            namespace, pod, container, hw_vendor, hw_model, hw_serial_number, hw_firmware_version, hw_driver_version, hw_parent,
            device_health_backend, device_health_index, device_health_minor_number, device_health_pci_address, device_health_pci_bus_id,
            device_health_mig_instance_id, device_health_mig_profile
          ) (
            label_replace(label_replace(label_replace(
            label_join(label_join(label_join(label_join(label_join(label_join(label_join(label_join(label_join(
              bottomk by (job, instance, host_name, hw_id) (1, count_over_time(device_health_info{device_health_backend="cuda"}[5m]) and device_health_info),
              "Hostname", "", "host_name"),
              "hostname", "", "host_name"),
              "UUID", "", "hw_id"),
              "gpu", "", "device_health_index"),
              "modelName", "", "hw_model"),
              "pci_bus_id", "", "device_health_pci_bus_id"),
              "DCGM_FI_DRIVER_VERSION", "", "hw_driver_version"),
              "GPU_I_ID", "", "device_health_mig_instance_id"),
              "GPU_I_PROFILE", "", "device_health_mig_profile"),
              "UUID", "$1", "hw_parent", "(.+)"),
              "device", "nvidia$1", "device_health_index", "(.+)"),
              "device", "nvidia$1", "device_health_minor_number", "(.+)")
          )
          unless on (UUID) (DCGM_FI_DEV_GPU_TEMP and on (job, instance) up == 1 unless on (job, instance) device_health_info)

      # Where a ServiceMonitor scraped dcgm-exporter without honorLabels, queries use the names that start with exported_.
      - record: hw_id:device_health_dcgm:pods
        expr: |
          group without (k8s_namespace_name, k8s_pod_name, k8s_container_name) (
            label_join(label_join(label_join(label_join(label_join(label_join(device_health_allocation,
              "namespace", "", "k8s_namespace_name"), "exported_namespace", "", "k8s_namespace_name"),
              "pod", "", "k8s_pod_name"), "exported_pod", "", "k8s_pod_name"),
              "container", "", "k8s_container_name"), "exported_container", "", "k8s_container_name")
          )

      - record: hw_id:device_health_dcgm:jobs
        expr: |
          group without (
            namespace, pod, container, slurm_job_id, device_health_job_id, user_name, container_id,
            k8s_namespace_name, k8s_pod_name, k8s_pod_uid, process_pid, process_executable_name
          ) (label_join(device_health_job_gpu{slurm_job_id!=""}, "hpc_job", "", "slurm_job_id"))

      # The labels of each GPU and MIG instance, with its pod and its job if it has only one. An instance is named after its GPU.
      # Here and below, topk keeps a join from failing on a series that was recorded before Prometheus restarted.
      - record: hw_id:device_health_dcgm:devices
        expr: |
          hw_id:device_health_dcgm:info
          * on (job, instance, host_name, UUID) group_left (gpu, device, modelName, pci_bus_id)
            topk by (job, instance, host_name, hw_id) (1, hw_id:device_health_dcgm:info{hw_id!~"MIG-.+"})
          * on (job, instance, host_name, hw_id) group_left (namespace, pod, container, exported_namespace, exported_pod, exported_container) (
            hw_id:device_health_dcgm:pods and on (job, instance, host_name, hw_id) count by (job, instance, host_name, hw_id) (hw_id:device_health_dcgm:pods) == 1
            or on (job, instance, host_name, hw_id) group by (job, instance, host_name, hw_id) (hw_id:device_health_dcgm:info)
          )
          * on (job, instance, host_name, hw_id) group_left (hpc_job) (
            hw_id:device_health_dcgm:jobs and on (job, instance, host_name, hw_id) count by (job, instance, host_name, hw_id) (hw_id:device_health_dcgm:jobs) == 1
            or on (job, instance, host_name, hw_id) group by (job, instance, host_name, hw_id) (hw_id:device_health_dcgm:info)
          )

      # The same, but a shared device has a series for each pod and job, and a GPU with MIG instances has none of its own.
      - record: hw_id:device_health_dcgm:workloads
        expr: |
          (
            (
              (hw_id:device_health_dcgm:pods or hw_id:device_health_dcgm:jobs)
              and on (job, instance, host_name, hw_id) (
                count by (job, instance, host_name, hw_id) (hw_id:device_health_dcgm:pods) > 1
                or count by (job, instance, host_name, hw_id) (hw_id:device_health_dcgm:jobs) > 1
              )
            )
            * on (job, instance, host_name, hw_id)
              group_left (Hostname, hostname, UUID, gpu, device, modelName, pci_bus_id, DCGM_FI_DRIVER_VERSION, GPU_I_ID, GPU_I_PROFILE)
              topk by (job, instance, host_name, hw_id) (1, hw_id:device_health_dcgm:devices)
            or on (job, instance, host_name, hw_id) hw_id:device_health_dcgm:devices
          )
          unless on (job, instance, host_name, UUID, GPU_I_ID)
            group by (job, instance, host_name, UUID) (hw_id:device_health_dcgm:devices{GPU_I_ID!=""})

      # Bytes per second. rate() would be too low in a series' first minute, and irate() alone jumps when scrapes
      # and collections are out of step. irate() is for a counter that was reset, and for scrapes a minute apart.
      - record: hw_id:device_health_dcgm:pcie_rate
        expr: |
          (deriv(hw_gpu_io_bytes_total[1m]) unless resets(hw_gpu_io_bytes_total[1m]) > 0
            or irate(hw_gpu_io_bytes_total[5m]))
          and hw_gpu_io_bytes_total
      - record: hw_id:device_health_dcgm:nvlink_rate
        expr: |
          (deriv(device_health_nvlink_io_bytes_total[1m]) unless resets(device_health_nvlink_io_bytes_total[1m]) > 0
            or irate(device_health_nvlink_io_bytes_total[5m]))
          and device_health_nvlink_io_bytes_total

      # Readings of the whole GPU: one series for each GPU, however it is divided or shared.
      - record: DCGM_FI_DEV_SM_CLOCK
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (device_health_gpu_clock_hertz{device_health_clock_domain="sm"} / 1e6)
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_DEV_MEM_CLOCK
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (device_health_gpu_clock_hertz{device_health_clock_domain="memory"} / 1e6)
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_DEV_MEMORY_TEMP
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (hw_temperature_celsius{hw_sensor_location="memory"})
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_DEV_GPU_TEMP
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (hw_temperature_celsius{hw_sensor_location="core"})
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_DEV_POWER_USAGE
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (hw_power_watts)
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (round(1000 * hw_energy_joules_total))
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_DEV_PCIE_REPLAY_COUNTER
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (device_health_pcie_replays_total)
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (device_health_gpu_memory_remapped_rows{error_type="uncorrected"})
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (device_health_gpu_memory_remapped_rows{error_type="corrected"})
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_DEV_ROW_REMAP_FAILURE
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (device_health_gpu_memory_repair{device_health_repair_state="remap_failed"})
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_PROF_PCIE_TX_BYTES
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (hw_id:device_health_dcgm:pcie_rate{network_io_direction="transmit"})
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      - record: DCGM_FI_PROF_PCIE_RX_BYTES
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (hw_id:device_health_dcgm:pcie_rate{network_io_direction="receive"})
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      # dcgm-exporter calls this a counter, but DCGM gives the rate of both directions, in thousands of KiB per second.
      - record: DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (sum without (network_io_direction) (hw_id:device_health_dcgm:nvlink_rate) / 1024e3)
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"})
      # 0 for a GPU whose Xids are read and that has had none. count_values copies the value to a label.
      - record: hw_id:device_health_dcgm:last_xid
        expr: max by (instance, host_name, hw_id) (device_health_gpu_last_xid or 0 * hw_errors_total{error_type="driver"})
      - record: DCGM_FI_DEV_XID_ERRORS
        expr: |
          max without (host_name, hw_id) (
            hw_id:device_health_dcgm:last_xid * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:devices{hw_id!~"MIG-.+"}
            * on (instance, host_name, hw_id) group_left (err_code) count_values by (instance, host_name, hw_id) ("err_code", hw_id:device_health_dcgm:last_xid))

      # Use of a GPU or MIG instance: one series for each workload.
      # A MIG instance has only the activity of its graphics engine.
      - record: DCGM_FI_DEV_GPU_UTIL
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (round(100 * hw_gpu_utilization_ratio{hw_gpu_task="general"})
              or on (instance, host_name, hw_id) round(100 * device_health_gpu_activity_ratio{device_health_gpu_unit="graphics"}))
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:workloads)
      - record: DCGM_FI_DEV_MEM_COPY_UTIL
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (round(100 * device_health_gpu_memory_activity_ratio))
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:workloads)
      - record: DCGM_FI_DEV_ENC_UTIL
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (round(100 * hw_gpu_utilization_ratio{hw_gpu_task="encoder"}))
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:workloads)
      - record: DCGM_FI_DEV_DEC_UTIL
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (round(100 * hw_gpu_utilization_ratio{hw_gpu_task="decoder"}))
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:workloads)
      - record: DCGM_FI_DEV_FB_FREE
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (floor(device_health_gpu_memory_free_bytes / 2^20))
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:workloads)
      - record: DCGM_FI_DEV_FB_USED
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (floor(hw_gpu_memory_usage_bytes / 2^20))
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:workloads)
      - record: DCGM_FI_DEV_FB_RESERVED
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (floor(device_health_gpu_memory_reserved_bytes / 2^20))
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:workloads)
      # A GPU from before Hopper has only its utilization.
      - record: DCGM_FI_PROF_GR_ENGINE_ACTIVE
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (device_health_gpu_activity_ratio{device_health_gpu_unit="graphics"}
              or on (instance, host_name, hw_id) hw_gpu_utilization_ratio{hw_gpu_task="general"})
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:workloads)
      - record: DCGM_FI_PROF_PIPE_TENSOR_ACTIVE
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (device_health_gpu_activity_ratio{device_health_gpu_unit="tensor"})
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:workloads)
      - record: DCGM_FI_PROF_DRAM_ACTIVE
        expr: |
          max without (host_name, hw_id) (max by (instance, host_name, hw_id) (device_health_gpu_activity_ratio{device_health_gpu_unit="dram"})
            * on (instance, host_name, hw_id) group_right hw_id:device_health_dcgm:workloads)
