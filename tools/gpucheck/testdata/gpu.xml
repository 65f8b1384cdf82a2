<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v13.dtd">
<!-- Synthetic and model-written: nvidia-smi output for the stand-in H100 of package nvmltest, as a Go template. -->
<nvidia_smi_log>
	<driver_version>590.48.01</driver_version>
	{{- range .}}
	<gpu id="00000000:{{.Bus}}:00.0">
		<product_name>Simulated H100</product_name>
		<serial>1654123004567</serial>
		<uuid>{{.UUID}}</uuid>
		<mig_mode><current_mig>{{if .Instance}}Enabled{{else}}Disabled{{end}}</current_mig></mig_mode>
		{{- if .Instance}}
		<mig_devices><mig_device>
			<index>0</index><gpu_instance_id>1</gpu_instance_id><compute_instance_id>0</compute_instance_id>
			<fb_memory_usage><total>10240 MiB</total><reserved>0 MiB</reserved><used>1024 MiB</used><free>9216 MiB</free></fb_memory_usage>
		</mig_device></mig_devices>
		{{- else}}
		<utilization>
			<gpu_util>{{if .PID}}100{{else}}0{{end}} %</gpu_util><memory_util>11 %</memory_util>
			<encoder_util>3 %</encoder_util><decoder_util>N/A</decoder_util><jpeg_util>0 %</jpeg_util>
		</utilization>
		{{- end}}
		<pci>
			<pci_gpu_link_info>
				<pcie_gen><max_link_gen>5</max_link_gen><current_link_gen>5</current_link_gen></pcie_gen>
				<link_widths><max_link_width>16x</max_link_width><current_link_width>16x</current_link_width></link_widths>
			</pci_gpu_link_info>
			<replay_counter>9</replay_counter><tx_util>102400 KB/s</tx_util><rx_util>307200 KB/s</rx_util>
		</pci>
		<fb_memory_usage><total>81920 MiB</total><reserved>512 MiB</reserved><used>1 MiB</used><free>81407 MiB</free></fb_memory_usage>
		<temperature><gpu_temp>{{if .PID}}59{{else}}31{{end}} C</gpu_temp><gpu_temp_tlimit>28 C</gpu_temp_tlimit><memory_temp>55 C</memory_temp></temperature>
		<gpu_power_readings><average_power_draw>632.00 W</average_power_draw><current_power_limit>700.00 W</current_power_limit></gpu_power_readings>
		<clocks><graphics_clock>1980 MHz</graphics_clock><sm_clock>1965 MHz</sm_clock><mem_clock>2619 MHz</mem_clock></clocks>
		<processes>
		{{- if .PID}}
			<process_info>
				<gpu_instance_id>{{if .Instance}}1{{else}}N/A{{end}}</gpu_instance_id>
				<compute_instance_id>{{if .Instance}}0{{else}}N/A{{end}}</compute_instance_id>
				<pid>{{.PID}}</pid><process_name>/home/someone/train</process_name><used_memory>768 MiB</used_memory>
			</process_info>
		{{- end}}
		</processes>
	</gpu>
	{{- end}}
</nvidia_smi_log>
