<?xml version="1.0" ?>
<!-- Synthetic and model-written: the format of nvidia-smi -q -x on driver 470, with invented values.
     The GPU has a fan, absolute temperature limits and retired pages, and does not report reserved memory. -->
<nvidia_smi_log>
	<driver_version>470.10.01</driver_version>
	<gpu id="00000000:2B:00.0">
		<product_name>Synthetic Pascal</product_name>
		<serial>1230000000456</serial>
		<uuid>GPU-aaaaaaaa-1111-2222-3333-000000000001</uuid>
		<pci>
			<pci_gpu_link_info>
				<pcie_gen><max_link_gen>3</max_link_gen><current_link_gen>3</current_link_gen></pcie_gen>
				<link_widths><max_link_width>16x</max_link_width><current_link_width>16x</current_link_width></link_widths>
			</pci_gpu_link_info>
			<replay_counter>2</replay_counter>
		</pci>
		<fan_speed>45 %</fan_speed>
		<clocks_throttle_reasons>
			<clocks_throttle_reason_gpu_idle>Not Active</clocks_throttle_reason_gpu_idle>
			<clocks_throttle_reason_sw_power_cap>Active</clocks_throttle_reason_sw_power_cap>
			<clocks_throttle_reason_hw_slowdown>Not Active</clocks_throttle_reason_hw_slowdown>
			<clocks_throttle_reason_hw_thermal_slowdown>Not Active</clocks_throttle_reason_hw_thermal_slowdown>
			<clocks_throttle_reason_hw_power_brake_slowdown>Not Active</clocks_throttle_reason_hw_power_brake_slowdown>
			<clocks_throttle_reason_sync_boost>Not Active</clocks_throttle_reason_sync_boost>
			<clocks_throttle_reason_sw_thermal_slowdown>Not Active</clocks_throttle_reason_sw_thermal_slowdown>
		</clocks_throttle_reasons>
		<fb_memory_usage><total>12000 MiB</total><used>3000 MiB</used><free>9000 MiB</free></fb_memory_usage>
		<utilization><gpu_util>80 %</gpu_util><memory_util>30 %</memory_util><encoder_util>5 %</encoder_util><decoder_util>6 %</decoder_util></utilization>
		<ecc_errors><volatile><single_bit><total>4</total></single_bit><double_bit><total>0</total></double_bit></volatile></ecc_errors>
		<retired_pages>
			<multiple_single_bit_retirement><retired_count>2</retired_count></multiple_single_bit_retirement>
			<double_bit_retirement><retired_count>1</retired_count></double_bit_retirement>
			<pending_blacklist>No</pending_blacklist>
		</retired_pages>
		<remapped_rows>N/A</remapped_rows>
		<temperature>
			<gpu_temp>64 C</gpu_temp><memory_temp>N/A</memory_temp>
			<gpu_temp_max_threshold>97 C</gpu_temp_max_threshold><gpu_temp_slow_threshold>94 C</gpu_temp_slow_threshold>
			<gpu_temp_max_gpu_threshold>88 C</gpu_temp_max_gpu_threshold><gpu_temp_max_mem_threshold>90 C</gpu_temp_max_mem_threshold>
		</temperature>
		<power_readings><power_draw>178.25 W</power_draw><enforced_power_limit>180.00 W</enforced_power_limit></power_readings>
		<clocks><graphics_clock>1500 MHz</graphics_clock><mem_clock>4000 MHz</mem_clock></clocks>
		<processes><process_info><pid>700</pid><process_name>train</process_name><used_memory>2900 MiB</used_memory></process_info></processes>
	</gpu>
</nvidia_smi_log>
