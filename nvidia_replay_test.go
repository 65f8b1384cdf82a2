//go:build linux

package devicehealthreceiver

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/nvmltest"
)

// replayed lists the values that pass from a capture, through one NVML answer,
// to one series. The factors turn nvidia-smi's unit into NVML's and into ours.
var replayed = []struct {
	series, call string
	toNVML, toUs float64
	paths        string
}{
	{"hw.temperature{core}", "GetTemperature", 1, 1, "temperature/gpu_temp|Temperature/GPU Current Temp"},
	{"hw.temperature{memory}", "Field/82", 1, 1, "temperature/memory_temp|Temperature/Memory Current Temp"},
	{"hw.temperature.limit{high.critical,core}", "GetTemperatureThreshold/0", 1, 1, "temperature/gpu_temp_max_threshold"},
	{"hw.temperature.limit{high.degraded,core}", "GetTemperatureThreshold/1", 1, 1, "temperature/gpu_temp_slow_threshold"},
	{"hw.temperature.limit{max,memory}", "GetTemperatureThreshold/2", 1, 1, "temperature/gpu_temp_max_mem_threshold"},
	{"hw.temperature.limit{max,core}", "GetTemperatureThreshold/3", 1, 1, "temperature/gpu_temp_max_gpu_threshold"},
	{"device_health.temperature.margin", "GetMarginTemperature", 1, 1, "temperature/gpu_temp_tlimit|Temperature/GPU T.Limit Temp"},
	{"device_health.temperature.margin.limit{high.critical}", "Field/193", 1, 1, "temperature/gpu_temp_max_tlimit_threshold|Temperature/GPU Shutdown T.Limit Temp"},
	{"device_health.temperature.margin.limit{high.degraded}", "Field/194", 1, 1, "temperature/gpu_temp_slow_tlimit_threshold|Temperature/GPU Slowdown T.Limit Temp"},
	{"device_health.temperature.margin.limit{max}", "Field/196", 1, 1, "temperature/gpu_temp_max_gpu_tlimit_threshold|Temperature/GPU Max Operating T.Limit Temp"},

	// Where a capture has both, the later row is the one that we export.
	{"hw.power{gpu}", "GetPowerUsage", 1e3, 1, "gpu_power_readings/instant_power_draw|gpu_power_readings/power_draw|power_readings/power_draw|GPU Power Readings/Instantaneous Power Draw|GPU Power Readings/Power Draw"},
	{"hw.power{gpu}", "Field/185", 1e3, 1, "gpu_power_readings/average_power_draw|GPU Power Readings/Average Power Draw"},
	{"device_health.power.limit", "GetEnforcedPowerLimit", 1e3, 1, "power_readings/enforced_power_limit"},
	{"device_health.power.limit", "Field/190", 1e3, 1, "gpu_power_readings/current_power_limit|GPU Power Readings/Current Power Limit"},

	{"hw.fan.speed_ratio", "GetFanSpeed", 1, 0.01, "fan_speed|Fan Speed"},
	{"hw.gpu.utilization{encoder}", "GetEncoderUtilization", 1, 0.01, "utilization/encoder_util|Utilization/Encoder"},
	{"hw.gpu.utilization{decoder}", "GetDecoderUtilization", 1, 0.01, "utilization/decoder_util|Utilization/Decoder"},
	{"device_health.gpu.clock{graphics}", "GetClockInfo/0", 1, 1e6, "clocks/graphics_clock|Clocks/Graphics"},
	{"device_health.gpu.clock{memory}", "GetClockInfo/2", 1, 1e6, "clocks/mem_clock|Clocks/Memory"},

	{"device_health.pcie.generation", "GetCurrPcieLinkGeneration", 1, 1, "pci/pci_gpu_link_info/pcie_gen/current_link_gen|PCI/GPU Link Info/PCIe Generation/Current"},
	{"device_health.pcie.generation.limit", "GetMaxPcieLinkGeneration", 1, 1, "pci/pci_gpu_link_info/pcie_gen/max_link_gen|PCI/GPU Link Info/PCIe Generation/Max"},
	{"device_health.pcie.width", "GetCurrPcieLinkWidth", 1, 1, "pci/pci_gpu_link_info/link_widths/current_link_width|PCI/GPU Link Info/Link Width/Current"},
	{"device_health.pcie.width.limit", "GetMaxPcieLinkWidth", 1, 1, "pci/pci_gpu_link_info/link_widths/max_link_width|PCI/GPU Link Info/Link Width/Max"},
	{"device_health.pcie.replays", "Field/94", 1, 1, "pci/replay_counter|PCI/Replays Since Reset"},

	{"device_health.throttling.time{power_cap}", "Field/74", 1e3, 1e-6, xmlCounter + "sw_power_cap|" + textCounter + "SW Power Capping"},
	{"device_health.throttling.time{sync_boost}", "Field/76", 1e3, 1e-6, xmlCounter + "sync_boost|" + textCounter + "Sync Boost"},
	{"device_health.throttling.time{software_thermal}", "Field/269", 1e3, 1e-6, xmlCounter + "sw_therm_slowdown|" + textCounter + "SW Thermal Slowdown"},
	{"device_health.throttling.time{hardware_thermal}", "Field/270", 1e3, 1e-6, xmlCounter + "hw_therm_slowdown|" + textCounter + "HW Thermal Slowdown"},
	{"device_health.throttling.time{power_brake}", "Field/271", 1e3, 1e-6, xmlCounter + "hw_power_brake|" + textCounter + "HW Power Braking"},

	{"device_health.gpu.memory.remapped_rows{corrected}", "Field/142", 1, 1, "remapped_rows/remapped_row_corr|Remapped Rows/Correctable Error"},
	{"device_health.gpu.memory.remapped_rows{uncorrected}", "Field/143", 1, 1, "remapped_rows/remapped_row_unc|Remapped Rows/Uncorrectable Error"},
	{"device_health.gpu.memory.repair{remap_pending}", "Field/144", 1, 1, "remapped_rows/remapped_row_pending|Remapped Rows/Pending"},
	{"device_health.gpu.memory.repair{remap_failed}", "Field/145", 1, 1, "remapped_rows/remapped_row_failure|Remapped Rows/Remapping Failure Occurred"},
	{"device_health.gpu.memory.retired_pages{corrected}", "Field/29", 1, 1, "retired_pages/multiple_single_bit_retirement/retired_count|Retired Pages/Single Bit ECC"},
	{"device_health.gpu.memory.retired_pages{uncorrected}", "Field/30", 1, 1, "retired_pages/double_bit_retirement/retired_count|Retired Pages/Double Bit ECC"},
	{"device_health.gpu.memory.repair{retirement_pending}", "Field/31", 1, 1, "retired_pages/pending_retirement|retired_pages/pending_blacklist|Retired Pages/Pending Page Blacklist"},
	{"device_health.gpu.recovery_action", "Field/226", 1, 1, "gpu_reset_status/reset_required|reset_status/reset_required|GPU Reset Status/Reset Required"},
	{"device_health.gpu.recovery_action", "Field/230", 1, 1, "gpu_recovery_action|GPU Recovery Action"},
}

const (
	xmlCounter  = "clocks_event_reasons_counters/clocks_event_reasons_counters_"
	textCounter = "Clocks Event Reasons Counters/"
)

// before590 renumbers the fields that moved.
var before590 = strings.NewReplacer("Field/269", "Field/251", "Field/270", "Field/252", "Field/271", "Field/253")

// replay is one captured GPU, as a scenario and as the series that it must give.
type replay struct {
	capture
	lines []string
	want  map[string]float64
}

func newReplay(c capture) *replay {
	r := &replay{capture: c, want: map[string]float64{}}
	r.answer("GetUUID", c.text("uuid", "GPU UUID"))
	r.answer("GetName", c.text("product_name", "Product Name"))
	r.answer("GetPciInfo", c["id"])
	for _, row := range replayed {
		if value, ok := c.number(strings.Split(row.paths, "|")...); ok {
			r.answer(row.call, fmt.Sprintf("%.0f", value*row.toNVML))
			r.want[row.series] = value * row.toUs
		}
	}
	if busy, ok := c.number("utilization/gpu_util", "Utilization/GPU", "Utilization/Gpu"); ok {
		memory, _ := c.number("utilization/memory_util", "Utilization/Memory")
		r.answer("GetUtilizationRates", fmt.Sprint(busy, memory))
		r.want["hw.gpu.utilization{general}"], r.want["device_health.gpu.memory.activity"] = busy/100, memory/100
	}
	r.memory()
	r.throttling()
	r.ecc("corrected", "Field/3", regexp.MustCompile(`(?i)^ecc.errors/volatile/.ram.correctable`))
	r.ecc("uncorrected", "Field/4", regexp.MustCompile(`(?i)^ecc.errors/volatile/.ram.uncorrectable`))
	return r
}

func (r *replay) answer(call, answer string) { r.lines = append(r.lines, call+" "+answer) }

func (r *replay) memory() {
	bytes := func(part string) float64 {
		mebibytes, _ := r.number("fb_memory_usage/"+strings.ToLower(part), "FB Memory Usage/"+part)
		return mebibytes * (1 << 20)
	}
	total, used, free, reserved := bytes("Total"), bytes("Used"), bytes("Free"), bytes("Reserved")
	r.answer("GetMemoryInfo", fmt.Sprintf("%.0f %.0f %.0f", total, used+reserved, free))
	if reserved > 0 {
		r.answer("GetMemoryInfo_v2", fmt.Sprintf("%.0f %.0f %.0f %.0f", total, used, free, reserved))
	}
	maps.Copy(r.want, map[string]float64{
		"hw.gpu.memory.limit": total, "hw.gpu.memory.usage": used, "device_health.gpu.memory.free": free, "hw.gpu.memory.utilization": used / total,
	})
}

func (r *replay) throttling() {
	mask, active := 0, map[string]float64{}
	for _, reason := range []struct {
		ours, xml, text string
		bit             int
	}{
		{"", "gpu_idle", "Idle", 0x1},
		{"power_cap", "sw_power_cap", "SW Power Cap", 0x4},
		{"hardware_slowdown", "hw_slowdown", "HW Slowdown", 0x8},
		{"sync_boost", "sync_boost", "Sync Boost", 0x10},
		{"software_thermal", "sw_thermal_slowdown", "SW Thermal Slowdown", 0x20},
		{"hardware_thermal", "hw_thermal_slowdown", "HW Slowdown/HW Thermal Slowdown", 0x40},
		{"power_brake", "hw_power_brake_slowdown", "HW Slowdown/HW Power Brake Slowdown", 0x80},
	} {
		flag, ok := r.number("clocks_event_reasons/clocks_event_reason_"+reason.xml,
			"clocks_throttle_reasons/clocks_throttle_reason_"+reason.xml, "Clocks Event Reasons/"+reason.text)
		if !ok {
			return
		}
		mask, active[reason.ours] = mask+reason.bit*int(flag), flag
		if reason.ours != "" {
			r.want["device_health.throttling.active{"+reason.ours+"}"] = flag
		}
	}
	r.answer("GetCurrentClocksEventReasons", fmt.Sprintf("%x", mask))
	r.want["device_health.throttling{thermal}"] = max(active["software_thermal"], 2*active["hardware_thermal"])
	r.want["device_health.throttling{power}"] = max(active["power_cap"], 2*active["power_brake"])
}

func (r *replay) ecc(kind, field string, parts *regexp.Regexp) {
	series := "hw.errors{" + kind + ",gpu}"
	for path := range r.capture {
		if count, ok := r.number(path); ok && parts.MatchString(path) {
			r.want[series] += count
		}
	}
	if total, ok := r.want[series]; ok {
		r.answer(field, fmt.Sprint(total))
	}
}

// judged matches the series that are our judgement, and not a reading.
var judged = regexp.MustCompile(`^(hw\.status|hw\.errors.driver|device_health\.(score|status|verdict|available|consecutive_failures|info))`)

func TestCapturesAreReproduced(t *testing.T) {
	for _, file := range captureFiles(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			driver, captures := readCaptures(t, file)
			require.NotEmpty(t, captures)
			driver = cmp.Or(driver, "390.0")
			scenario := append(nvmltest.GPUs(len(captures)), "- GetDriverVersion "+driver)
			replays := make([]*replay, len(captures))
			for index, c := range captures {
				replays[index] = newReplay(c)
				for _, line := range replays[index].lines {
					if driver < "590" {
						line = before590.Replace(line)
					}
					scenario = append(scenario, fmt.Sprint(index, " ", line))
				}
			}
			nvmltest.New(t, scenario)
			r := start(t, cudaOnly, `metrics: {device_health.pcie.width.limit: {enabled: true},
				device_health.pcie.generation.limit: {enabled: true}, device_health.gpu.recovery_action: {enabled: true}}`)
			r.Next(captures[len(captures)-1].text("uuid", "GPU UUID"), 4)
			r.stop()

			for index, replay := range replays {
				history := r.History(replay.text("uuid", "GPU UUID"))
				d := history[len(history)-1]
				got := maps.Clone(d.Values)
				maps.DeleteFunc(got, func(series string, _ float64) bool { return judged.MatchString(series) })
				require.Greater(t, len(replay.want), 10, "the capture was not understood")
				require.Equal(t, slices.Sorted(maps.Keys(replay.want)), slices.Sorted(maps.Keys(got)))
				assert.InDeltaMapValues(t, replay.want, got, 1e-9)
				assert.Contains(t, d.Values, fmt.Sprintf("device_health.info{cuda,%d,%s,%s,%s,NVIDIA}",
					index, strings.ToLower(replay.capture["id"][4:]), driver, replay.text("product_name", "Product Name")))

				verdict := ""
				if replay.want["device_health.throttling.active{power_brake}"] == 1 {
					verdict = "inspect,power_brake"
				}
				assert.Equal(t, verdict, d.Verdict())
				assert.Equal(t, strings.Contains(file, "power-brake"), d.State() == "degraded")
			}
		})
	}
}
