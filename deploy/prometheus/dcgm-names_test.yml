# promtool test rules dcgm-names_test.yml
rule_files: [dcgm-names.yml]
evaluation_interval: 10s

tests:
  - name: a GPU keeps one series while the exporter serves its old and its new labels
    interval: 10s
    input_series:
      - {series: 'device_health_info{host_name="a", hw_id="GPU-x", device_health_backend="cuda", device_health_index="0", hw_driver_version="1"}', values: 1x8 stale}
      - {series: 'device_health_info{host_name="a", hw_id="GPU-x", device_health_backend="cuda", device_health_index="1", hw_driver_version="2"}', values: _x6 1x6}
      - {series: 'device_health_allocation{host_name="a", hw_id="GPU-x", k8s_pod_name="old"}', values: 1x8 stale}
      - {series: 'device_health_allocation{host_name="a", hw_id="GPU-x", k8s_pod_name="new"}', values: _x6 1x6}
      - {series: 'hw_power_watts{host_name="a", hw_id="GPU-x"}', values: 100+1x12}
      - {series: 'hw_gpu_utilization_ratio{host_name="a", hw_id="GPU-x", hw_gpu_task="general"}', values: 0.07x12}
    promql_expr_test:
      - expr: &power sum by (gpu, DCGM_FI_DRIVER_VERSION, pod) (DCGM_FI_DEV_POWER_USAGE)
        eval_time: 50s
        exp_samples: [{labels: '{gpu="0", DCGM_FI_DRIVER_VERSION="1", pod="old"}', value: 105}]
      - {expr: *power, eval_time: 70s, exp_samples: [{labels: '{gpu="1", DCGM_FI_DRIVER_VERSION="2"}', value: 107}]}
      - {expr: *power, eval_time: 90s, exp_samples: [{labels: '{gpu="1", DCGM_FI_DRIVER_VERSION="2", pod="new"}', value: 109}]}
      - expr: sum by (gpu, pod) (DCGM_FI_DEV_GPU_UTIL)
        eval_time: 70s
        exp_samples: [{labels: '{gpu="1", pod="old"}', value: 7}, {labels: '{gpu="1", pod="new"}', value: 7}]

  - name: a scrape's labels are kept, except those that name the collector's own pod
    interval: 10s
    input_series:
      - {series: 'device_health_info{cluster="c", namespace="monitoring", pod="own", container="own", hw_id="GPU-x", device_health_backend="cuda"}', values: 1x2}
      - {series: 'device_health_info{cluster="c", namespace="monitoring", pod="own", container="own", hw_id="GPU-y", device_health_backend="cuda"}', values: 1x2}
      - {series: 'device_health_info{cluster="c", namespace="monitoring", pod="own", container="own", hw_id="GPU-z", device_health_backend="cuda"}', values: 1x2}
      - series: 'device_health_allocation{cluster="c", namespace="monitoring", pod="own", container="own", hw_id="GPU-x", k8s_namespace_name="ml", k8s_pod_name="p", k8s_container_name="main"}'
        values: 1x2
      - {series: 'device_health_job_gpu{cluster="c", namespace="monitoring", pod="own", container="own", hw_id="GPU-z", slurm_job_id="1", user_name="u"}', values: 1x2}
      - {series: 'device_health_job_gpu{cluster="c", namespace="monitoring", pod="own", container="own", hw_id="GPU-z", slurm_job_id="2", user_name="u"}', values: 1x2}
      - {series: 'hw_gpu_memory_usage_bytes{cluster="c", namespace="monitoring", pod="own", container="own", hw_id="GPU-x"}', values: 1048576x2}
      - {series: 'hw_gpu_memory_usage_bytes{cluster="c", namespace="monitoring", pod="own", container="own", hw_id="GPU-y"}', values: 0x2}
      - {series: 'hw_gpu_memory_usage_bytes{cluster="c", namespace="monitoring", pod="own", container="own", hw_id="GPU-z"}', values: 2097152x2}
    promql_expr_test:
      - expr: DCGM_FI_DEV_FB_USED
        eval_time: 10s
        exp_samples:
          - labels: 'DCGM_FI_DEV_FB_USED{cluster="c", UUID="GPU-x", namespace="ml", pod="p", container="main", exported_namespace="ml", exported_pod="p", exported_container="main"}'
            value: 1
          - {labels: 'DCGM_FI_DEV_FB_USED{cluster="c", UUID="GPU-y"}', value: 0}
          - {labels: 'DCGM_FI_DEV_FB_USED{cluster="c", UUID="GPU-z", hpc_job="1"}', value: 2}
          - {labels: 'DCGM_FI_DEV_FB_USED{cluster="c", UUID="GPU-z", hpc_job="2"}', value: 2}

  - name: the MIG devices of one GPU instance are one series, and other vendors and the processor have none
    interval: 10s
    input_series:
      - {series: 'device_health_info{hw_id="GPU-x", device_health_backend="cuda"}', values: 1x2}
      - {series: 'device_health_info{hw_id="MIG-1", device_health_backend="cuda", hw_parent="GPU-x", device_health_mig_instance_id="2", hw_model="1c.3g.20gb"}', values: 1x2}
      - {series: 'device_health_info{hw_id="MIG-2", device_health_backend="cuda", hw_parent="GPU-x", device_health_mig_instance_id="2", hw_model="2c.3g.20gb"}', values: 1x2}
      - {series: 'device_health_info{hw_id="0000:03:00.0", device_health_backend="drm"}', values: 1x2}
      - {series: 'device_health_info{hw_id="cpu", device_health_backend="cpu"}', values: 1x2}
      - {series: 'hw_gpu_memory_usage_bytes{hw_id="GPU-x"}', values: 3145728x2}
      - {series: 'hw_gpu_memory_usage_bytes{hw_id="MIG-1"}', values: 1048576x2}
      - {series: 'hw_gpu_memory_usage_bytes{hw_id="MIG-2"}', values: 1048576x2}
      - {series: 'hw_gpu_memory_usage_bytes{hw_id="0000:03:00.0"}', values: 1048576x2}
      - {series: 'hw_temperature_celsius{hw_id="cpu", hw_sensor_location="core"}', values: 50x2}
    promql_expr_test:
      - {expr: '{__name__=~"DCGM.+"}', eval_time: 10s, exp_samples: [{labels: 'DCGM_FI_DEV_FB_USED{UUID="GPU-x", GPU_I_ID="2"}', value: 1}]}

  - name: a rate is right from the second sample on and after a reset, and ends with its counter
    interval: 10s
    input_series:
      - {series: 'device_health_info{hw_id="GPU-x", device_health_backend="cuda"}', values: 1x12}
      - {series: 'device_health_nvlink_io_bytes_total{hw_id="GPU-x", network_io_direction="transmit"}', values: 1024e4+1024e4x4 1024e4+1024e4x2 stale}
      - {series: 'device_health_nvlink_io_bytes_total{hw_id="GPU-x", network_io_direction="receive"}', values: 0+2048e4x7 stale}
    promql_expr_test:
      - {expr: &nvlink sum(DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL), eval_time: 10s, exp_samples: [{value: 3}]}
      - {expr: *nvlink, eval_time: 60s, exp_samples: [{value: 3}]}
      - {expr: *nvlink, eval_time: 80s, exp_samples: []}

  - name: the rules take over when dcgm-exporter stops
    interval: 10s
    input_series:
      - {series: 'up{job="dcgm", instance="a:9400"}', values: 1x3 0x3}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{job="dcgm", instance="a:9400", UUID="GPU-x"}', values: 40x3 stale}
      - {series: 'up{job="devicehealth", instance="a:9464"}', values: 1x7}
      - {series: 'device_health_info{job="devicehealth", instance="a:9464", hw_id="GPU-x", device_health_backend="cuda"}', values: 1x7}
      - {series: 'hw_temperature_celsius{job="devicehealth", instance="a:9464", hw_id="GPU-x", hw_sensor_location="core"}', values: 41x7}
    promql_expr_test:
      - {expr: &temperature sum(DCGM_FI_DEV_GPU_TEMP), eval_time: 30s, exp_samples: [{value: 40}]}
      - {expr: *temperature, eval_time: 40s, exp_samples: [{value: 41}]}
      - {expr: *temperature, eval_time: 50s, exp_samples: [{value: 41}]}
