package smi

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Source maps a series to its place in nvidia-smi's output. A series name is the metric and its attribute values except hw.id,
// sorted by attribute key: "hw.errors{corrected,gpu}".
type Source struct {
	Series string
	// Unit is the factor that converts nvidia-smi's unit to the receiver's.
	Unit float64
	// Paths lists the alternative paths of the value, separated by |. See [Values.Number].
	Paths string
}

const mebibyte = 1 << 20

// Sources lists the series that are a single number in the output. If a series has two rows, the receiver prefers the later one.
var Sources = []Source{
	{"hw.temperature{core}", 1, "temperature/gpu_temp|Temperature/GPU Current Temp"},
	{"hw.temperature{memory}", 1, "temperature/memory_temp|Temperature/Memory Current Temp"},
	{"hw.temperature.limit{high.critical,core}", 1, "temperature/gpu_temp_max_threshold"},
	{"hw.temperature.limit{high.degraded,core}", 1, "temperature/gpu_temp_slow_threshold"},
	{"hw.temperature.limit{max,memory}", 1, "temperature/gpu_temp_max_mem_threshold"},
	{"hw.temperature.limit{max,core}", 1, "temperature/gpu_temp_max_gpu_threshold"},
	{"device_health.temperature.margin", 1, "temperature/gpu_temp_tlimit|Temperature/GPU T.Limit Temp"},
	{"device_health.temperature.margin.limit{high.critical}", 1, "temperature/gpu_temp_max_tlimit_threshold|Temperature/GPU Shutdown T.Limit Temp"},
	{"device_health.temperature.margin.limit{high.degraded}", 1, "temperature/gpu_temp_slow_tlimit_threshold|Temperature/GPU Slowdown T.Limit Temp"},
	{"device_health.temperature.margin.limit{max}", 1, "temperature/gpu_temp_max_gpu_tlimit_threshold|Temperature/GPU Max Operating T.Limit Temp"},

	{"hw.power{gpu}", 1, "gpu_power_readings/instant_power_draw|gpu_power_readings/power_draw|power_readings/power_draw|GPU Power Readings/Instantaneous Power Draw|GPU Power Readings/Power Draw"},
	{"hw.power{gpu}", 1, "gpu_power_readings/average_power_draw|GPU Power Readings/Average Power Draw"},
	{"device_health.power.limit", 1, "power_readings/enforced_power_limit"},
	{"device_health.power.limit", 1, "gpu_power_readings/current_power_limit|GPU Power Readings/Current Power Limit"},

	{"hw.fan.speed_ratio", 0.01, "fan_speed|Fan Speed"},
	{Utilization, 0.01, "utilization/gpu_util|Utilization/GPU|Utilization/Gpu"},
	{"device_health.gpu.memory.activity", 0.01, "utilization/memory_util|Utilization/Memory"},
	{"hw.gpu.utilization{encoder}", 0.01, "utilization/encoder_util|Utilization/Encoder"},
	{"hw.gpu.utilization{decoder}", 0.01, "utilization/decoder_util|Utilization/Decoder"},
	{"device_health.gpu.clock{graphics}", 1e6, "clocks/graphics_clock|Clocks/Graphics"},
	{"device_health.gpu.clock{sm}", 1e6, "clocks/sm_clock|Clocks/SM"},
	{"device_health.gpu.clock{memory}", 1e6, "clocks/mem_clock|Clocks/Memory"},

	{MemoryLimit, mebibyte, "fb_memory_usage/total|FB Memory Usage/Total"},
	{MemoryUsage, mebibyte, "fb_memory_usage/used|FB Memory Usage/Used"},
	{"device_health.gpu.memory.free", mebibyte, "fb_memory_usage/free|FB Memory Usage/Free"},
	{"device_health.gpu.memory.reserved", mebibyte, "fb_memory_usage/reserved|FB Memory Usage/Reserved"},

	{"device_health.pcie.generation", 1, "pci/pci_gpu_link_info/pcie_gen/current_link_gen|PCI/GPU Link Info/PCIe Generation/Current"},
	{"device_health.pcie.generation.limit", 1, "pci/pci_gpu_link_info/pcie_gen/max_link_gen|PCI/GPU Link Info/PCIe Generation/Max"},
	{"device_health.pcie.width", 1, "pci/pci_gpu_link_info/link_widths/current_link_width|PCI/GPU Link Info/Link Width/Current"},
	{"device_health.pcie.width.limit", 1, "pci/pci_gpu_link_info/link_widths/max_link_width|PCI/GPU Link Info/Link Width/Max"},
	{"device_health.pcie.replays", 1, "pci/replay_counter|PCI/Replays Since Reset"},

	reason("power_cap", "sw_power_cap", "SW Power Cap"),
	reason("hardware_slowdown", "hw_slowdown", "HW Slowdown"),
	reason("sync_boost", "sync_boost", "Sync Boost"),
	reason("software_thermal", "sw_thermal_slowdown", "SW Thermal Slowdown"),
	reason("hardware_thermal", "hw_thermal_slowdown", "HW Slowdown/HW Thermal Slowdown"),
	reason("power_brake", "hw_power_brake_slowdown", "HW Slowdown/HW Power Brake Slowdown"),
	reasonTime("power_cap", "sw_power_cap", "SW Power Capping"),
	reasonTime("sync_boost", "sync_boost", "Sync Boost"),
	reasonTime("software_thermal", "sw_therm_slowdown", "SW Thermal Slowdown"),
	reasonTime("hardware_thermal", "hw_therm_slowdown", "HW Thermal Slowdown"),
	reasonTime("power_brake", "hw_power_brake", "HW Power Braking"),

	{"hw.errors{corrected,gpu}", 1, "ecc_errors/volatile/single_bit/total"},
	{"hw.errors{uncorrected,gpu}", 1, "ecc_errors/volatile/double_bit/total"},
	{"device_health.gpu.memory.remapped_rows{corrected}", 1, "remapped_rows/remapped_row_corr|Remapped Rows/Correctable Error"},
	{"device_health.gpu.memory.remapped_rows{uncorrected}", 1, "remapped_rows/remapped_row_unc|Remapped Rows/Uncorrectable Error"},
	{"device_health.gpu.memory.repair{remap_pending}", 1, "remapped_rows/remapped_row_pending|Remapped Rows/Pending"},
	{"device_health.gpu.memory.repair{remap_failed}", 1, "remapped_rows/remapped_row_failure|Remapped Rows/Remapping Failure Occurred"},
	{"device_health.gpu.memory.retired_pages{corrected}", 1, "retired_pages/multiple_single_bit_retirement/retired_count|Retired Pages/Single Bit ECC"},
	{"device_health.gpu.memory.retired_pages{uncorrected}", 1, "retired_pages/double_bit_retirement/retired_count|Retired Pages/Double Bit ECC"},
	{"device_health.gpu.memory.repair{retirement_pending}", 1, "retired_pages/pending_retirement|retired_pages/pending_blacklist|Retired Pages/Pending Page Blacklist"},
	{"device_health.gpu.recovery_action", 1, "gpu_reset_status/reset_required|reset_status/reset_required|GPU Reset Status/Reset Required"},
	{"device_health.gpu.recovery_action", 1, "gpu_recovery_action|GPU Recovery Action"},
}

// Series from which other values are computed.
const (
	Utilization = "hw.gpu.utilization{general}"
	MemoryLimit = "hw.gpu.memory.limit"
	MemoryUsage = "hw.gpu.memory.usage"
	// ProcessMemory is followed by the pid in braces.
	ProcessMemory = "device_health.process.gpu.memory.usage"
)

// Metrics that are computed from several numbers.
const (
	memoryUtilization  = "hw.gpu.memory.utilization"
	throttlingSeverity = "device_health.throttling"
)

// Prints reports whether nvidia-smi can print a series, on any GPU model.
func Prints(series string) bool {
	metric, _, _ := strings.Cut(series, "{")
	return metric == memoryUtilization || metric == throttlingSeverity || metric == ProcessMemory ||
		slices.ContainsFunc(Sources, func(s Source) bool { return s.Series == series })
}

// OptionalMetrics is the receiver setting that enables the series in [Sources] that are off by default.
const OptionalMetrics = `metrics: {device_health.pcie.width.limit: {enabled: true},
  device_health.pcie.generation.limit: {enabled: true}, device_health.gpu.recovery_action: {enabled: true}}`

// Throttling returns the series name for one throttling reason.
func Throttling(reason string) string { return "device_health.throttling.active{" + reason + "}" }

func reason(name, xml, text string) Source {
	return Source{Throttling(name), 1, "clocks_event_reasons/clocks_event_reason_" + xml +
		"|clocks_throttle_reasons/clocks_throttle_reason_" + xml + "|Clocks Event Reasons/" + text}
}

func reasonTime(name, xml, text string) Source {
	return Source{"device_health.throttling.time{" + name + "}", 1e-6, "clocks_event_reasons_counters/clocks_event_reasons_counters_" + xml +
		"|Clocks Event Reasons Counters/" + text}
}

// eccCountPath matches the counts in SRAM and DRAM that add up to one kind of error.
var eccCountPath = regexp.MustCompile(`(?i)^ecc.errors/volatile/.ram.(un)?correctable`)

// Readings returns the series that the receiver should report, in the receiver's units.
func (v Values) Readings() map[string]float64 {
	readings := map[string]float64{}
	for _, source := range Sources {
		if value, ok := v.Number(source.Paths); ok {
			readings[source.Series] = value * source.Unit
		}
	}
	for path := range v {
		if match := eccCountPath.FindStringSubmatch(path); match != nil {
			if count, ok := v.Number(path); ok {
				readings["hw.errors{"+strings.ToLower(match[1])+"corrected,gpu}"] += count
			}
		}
	}
	if used, ok := readings[MemoryUsage]; ok && readings[MemoryLimit] > 0 {
		readings[memoryUtilization] = used / readings[MemoryLimit]
	}
	for cause, reasons := range map[string][2]string{"thermal": {"software_thermal", "hardware_thermal"}, "power": {"power_cap", "power_brake"}} {
		if software, ok := readings[Throttling(reasons[0])]; ok {
			readings[throttlingSeverity+"{"+cause+"}"] = max(software, 2*readings[Throttling(reasons[1])])
		}
	}
	return readings
}

// identifierPath matches the paths of numbers that are identifiers, not measurements.
var identifierPath = regexp.MustCompile(`serial|version|_id$|_number$|_index$|Id$|^pci/pci_(bus|device|domain|base_class|sub_class)$|^supported_`)

// Unmapped lists the paths of the numbers and flags that have no series.
func (v Values) Unmapped() []string {
	unmapped := maps.Clone(v)
	for _, source := range Sources {
		for path := range strings.SplitSeq(source.Paths, "|") {
			delete(unmapped, path)
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(unmapped)), func(path string) bool {
		_, isNumber := v.Number(path)
		return !isNumber || v[path] == "None" || eccCountPath.MatchString(path) || identifierPath.MatchString(path)
	})
}

var healthSeries = regexp.MustCompile(`^(hw\.status|hw\.errors.driver|device_health\.(score|status|verdict|available|consecutive_failures|info|gpu\.last_xid))`)

// IsHealthSeries reports whether a series is the receiver's own health assessment or metadata, not a sensor reading.
func IsHealthSeries(series string) bool { return healthSeries.MatchString(series) }
