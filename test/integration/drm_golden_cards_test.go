//go:build linux

package integration

import "encoding/binary"

// syntheticDRMCards has the files in /sys/class/drm/card0 for each kind of card. The cards are synthetic and model-written:
// the paths and formats are those of the Linux drivers, and the values are invented.
var syntheticDRMCards = map[string]map[string]string{
	// Every sensor of a discrete card, under load and at its power limit.
	"amdgpu-discrete": {
		"device/uevent":                       drmUevent("amdgpu", "1002:73BF", "0000:43:00.0"),
		"device/power/runtime_status":         "active\n",
		"device/current_link_speed":           "8.0 GT/s PCIe\n",
		"device/current_link_width":           "8\n",
		"device/max_link_speed":               "16.0 GT/s PCIe\n",
		"device/max_link_width":               "16\n",
		"device/pcie_replay_count":            "6\n",
		"device/gpu_busy_percent":             "87\n",
		"device/mem_busy_percent":             "41\n",
		"device/mem_info_vram_total":          "16000000000\n",
		"device/mem_info_vram_used":           "4000000000\n",
		"device/mem_info_gtt_total":           "32000000000\n",
		"device/mem_info_gtt_used":            "500000000\n",
		"device/gpu_metrics":                  amdMetricsTable(1, 3, 120, 112, 1),
		"device/ras/umc_err_count":            "ue: 0\nce: 7\n",
		"device/hwmon/hwmon4/name":            "amdgpu\n",
		"device/hwmon/hwmon4/temp1_input":     "61000\n",
		"device/hwmon/hwmon4/temp1_crit":      "100000\n",
		"device/hwmon/hwmon4/temp1_emergency": "105000\n",
		"device/hwmon/hwmon4/temp2_input":     "72000\n",
		"device/hwmon/hwmon4/temp2_crit":      "110000\n",
		"device/hwmon/hwmon4/temp2_emergency": "115000\n",
		"device/hwmon/hwmon4/temp3_input":     "66000\n",
		"device/hwmon/hwmon4/temp3_crit":      "95000\n",
		"device/hwmon/hwmon4/temp3_emergency": "99000\n",
		"device/hwmon/hwmon4/power1_average":  "248500000\n",
		"device/hwmon/hwmon4/power1_cap":      "250000000\n",
		"device/hwmon/hwmon4/freq1_input":     "2100000000\n",
		"device/hwmon/hwmon4/freq2_input":     "1000000000\n",
		"device/hwmon/hwmon4/fan1_input":      "1650\n",
		"device/hwmon/hwmon4/pwm1":            "102\n",
	},
	// Without hwmon, the clocks come from the lists of power levels.
	"amdgpu-no-hwmon": {
		"device/uevent":              drmUevent("amdgpu", "1002:6863", "0000:44:00.0"),
		"device/gpu_busy_percent":    "12\n",
		"device/mem_info_vram_total": "8000000000\n",
		"device/mem_info_vram_used":  "7800000000\n",
		"device/pp_dpm_sclk":         "0: 300Mhz \n1: 1100Mhz *\n2: 1500Mhz\n",
		"device/pp_dpm_mclk":         "0: 167Mhz \n1: 945Mhz *\n",
	},
	// An APU has no temperature limit. Its memory is VRAM plus GTT, and its PCIe link is not reported.
	// This version of gpu_metrics has throttling counters, which are compared between two reads.
	"amdgpu-apu": {
		"device/uevent":                      drmUevent("amdgpu", "1002:1586", "0000:c5:00.0"),
		"device/current_link_speed":          "16.0 GT/s PCIe\n",
		"device/current_link_width":          "16\n",
		"device/gpu_busy_percent":            "25\n",
		"device/mem_info_vram_total":         "500000000\n",
		"device/mem_info_vram_used":          "490000000\n",
		"device/mem_info_gtt_total":          "15500000000\n",
		"device/mem_info_gtt_used":           "1510000000\n",
		"device/gpu_metrics":                 amdMetricsTable(3, 0, 264, 232, 9),
		"device/hwmon/hwmon4/name":           "amdgpu\n",
		"device/hwmon/hwmon4/temp1_input":    "47000\n",
		"device/hwmon/hwmon4/power1_average": "11250000\n",
		"device/hwmon/hwmon4/power1_input":   "13000000\n",
		"device/hwmon/hwmon4/freq1_input":    "900000000\n",
	},
	// This APU is recognized by its northbridge voltage, and has no average power.
	"amdgpu-apu-power-input": {
		"device/uevent":                    drmUevent("amdgpu", "1002:1638", "0000:06:00.0"),
		"device/current_link_speed":        "8.0 GT/s PCIe\n",
		"device/current_link_width":        "16\n",
		"device/hwmon/hwmon4/name":         "amdgpu\n",
		"device/hwmon/hwmon4/in1_input":    "850\n",
		"device/hwmon/hwmon4/power1_input": "6500000\n",
		"device/hwmon/hwmon4/power1_cap":   "0\n",
	},
	// The radeon driver has few sensors.
	"radeon": {
		"device/uevent":                   drmUevent("radeon", "1002:683D", "0000:02:00.0"),
		"device/current_link_speed":       "5.0 GT/s PCIe\n",
		"device/current_link_width":       "4\n",
		"device/hwmon/hwmon4/name":        "radeon\n",
		"device/hwmon/hwmon4/temp1_input": "52000\n",
		"device/hwmon/hwmon4/temp1_crit":  "120000\n",
		"device/hwmon/hwmon4/freq1_input": "450000000\n",
		"device/hwmon/hwmon4/pwm1":        "51\n",
	},
	// The link of an Arc card to its built-in switch always reads as 2.5 GT/s x1, and must not be reported.
	"i915-discrete": {
		"device/uevent":                     drmUevent("i915", "8086:56A0", "0000:18:00.0"),
		"device/current_link_speed":         "2.5 GT/s PCIe\n",
		"device/current_link_width":         "1\n",
		"device/hwmon/hwmon4/name":          "i915\n",
		"device/hwmon/hwmon4/temp1_input":   "63000\n",
		"device/hwmon/hwmon4/energy1_input": "4200500000\n",
		"device/hwmon/hwmon4/power1_max":    "180000000\n",
		"device/hwmon/hwmon4/fan1_input":    "1200\n",
		"gt/gt0/rps_act_freq_mhz":           "2000\n",
		"gt_act_freq_mhz":                   "1950\n",
		"gt/gt0/rc6_residency_ms":           "81000\n",
		"gt/gt0/throttle_reason_status":     "1\n",
		"gt/gt0/throttle_reason_pl1":        "1\n",
		"gt/gt0/throttle_reason_thermal":    "0\n",
		"gt/gt0/throttle_reason_prochot":    "0\n",
	},
	// Older kernels have no gt directory.
	"i915-integrated": {
		"device/uevent":             drmUevent("i915", "8086:3E92", "0000:00:02.0"),
		"device/current_link_speed": "Unknown\n",
		"device/current_link_width": "0\n",
		"gt_act_freq_mhz":           "350\n",
		"power/rc6_residency_ms":    "92000\n",
	},
	// The first energy counter is the whole card's, and is the one to report.
	"xe-discrete": {
		"device/uevent":                             drmUevent("xe", "8086:E20C", "0000:19:00.0"),
		"device/power/runtime_status":               "active\n",
		"device/current_link_speed":                 "2.5 GT/s PCIe\n",
		"device/current_link_width":                 "1\n",
		"device/hwmon/hwmon4/name":                  "xe\n",
		"device/hwmon/hwmon4/temp2_input":           "58000\n",
		"device/hwmon/hwmon4/temp2_crit":            "100000\n",
		"device/hwmon/hwmon4/temp3_input":           "62000\n",
		"device/hwmon/hwmon4/temp3_crit":            "105000\n",
		"device/hwmon/hwmon4/energy1_input":         "9000250000\n",
		"device/hwmon/hwmon4/energy2_input":         "7000000000\n",
		"device/hwmon/hwmon4/power1_cap":            "150000000\n",
		"device/hwmon/hwmon4/fan1_input":            "900\n",
		"device/tile0/gt0/freq0/act_freq":           "2400\n",
		"device/tile0/gt0/gtidle/idle_residency_ms": "64000\n",
		"device/tile0/gt0/freq0/throttle/status":    "0\n",
	},
	// An integrated GPU has no hwmon. This one is throttled by temperature.
	"xe-integrated": {
		"device/uevent":                                  drmUevent("xe", "8086:64A0", "0000:00:02.0"),
		"device/current_link_speed":                      "Unknown\n",
		"device/current_link_width":                      "0\n",
		"device/tile0/gt0/freq0/act_freq":                "800\n",
		"device/tile0/gt0/gtidle/idle_residency_ms":      "73000\n",
		"device/tile0/gt0/freq0/throttle/status":         "1\n",
		"device/tile0/gt0/freq0/throttle/reason_pl1":     "0\n",
		"device/tile0/gt0/freq0/throttle/reason_thermal": "1\n",
	},
}

func drmUevent(driver, pciID, address string) string {
	return "DRIVER=" + driver + "\nPCI_CLASS=30000\nPCI_ID=" + pciID + "\nPCI_SLOT_NAME=" + address + "\n"
}

// amdMetricsTable returns an amdgpu gpu_metrics file that is all zeros, except for its header and one 32-bit value.
func amdMetricsTable(format, revision byte, size uint16, offset int, value uint32) string {
	table := make([]byte, size)
	binary.LittleEndian.PutUint16(table, size)
	table[2] = format
	table[3] = revision
	binary.LittleEndian.PutUint32(table[offset:], value)
	return string(table)
}
