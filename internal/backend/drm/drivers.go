package drm

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// driver says where a kernel driver keeps each reading. Its paths are under the
// card's directory, except that hwmon/ stands for the card's own hwmon directory.
type driver struct {
	vendor *vendor
	// hwmon is the name of that directory's chip. i915 has others, for its tiles.
	hwmon  string
	gauges []gauge
	// energy lists the counters of microjoules, of which the first that exists is read.
	energy []string
	// idle lists the counters of milliseconds for which the render engine was powered down, likewise.
	idle []string
	// throttleStatus is 1 while any of Intel's flags is, and throttleFlags is what their names begin with.
	throttleStatus, throttleFlags string
}

type vendor struct {
	name string
	// onDie is what the address of a GPU on the processor's root bus begins with.
	onDie string
	// switches are the vendor ids of the PCIe switch that is built into its cards.
	switches []string
}

var (
	amd   = &vendor{name: "AMD", onDie: "0000:00:01.", switches: []string{"0x1002", "0x1022"}}
	intel = &vendor{name: "Intel", onDie: "0000:00:02.", switches: []string{"0x8086"}}
)

// drivers is by the name in uevent, since one model can be driven by either of two.
var drivers = map[string]*driver{
	"amdgpu": {vendor: amd, hwmon: "amdgpu", gauges: amdGauges},
	"radeon": {vendor: amd, hwmon: "radeon", gauges: amdGauges},
	"i915": {
		vendor: intel, hwmon: "i915",
		gauges: slices.Concat(core("temp1"), intelGauges, []gauge{
			{device.GraphicsClock, "gt/gt0/rps_act_freq_mhz", megahertz, varies},
			{device.GraphicsClock, "gt_act_freq_mhz", megahertz, varies},
		}),
		energy:         []string{"hwmon/energy1_input"},
		idle:           []string{"gt/gt0/rc6_residency_ms", "power/rc6_residency_ms"},
		throttleStatus: "gt/gt0/throttle_reason_status", throttleFlags: "gt/gt0/throttle_reason_",
	},
	"xe": {
		vendor: intel, hwmon: "xe",
		gauges: slices.Concat(core("temp2"), memory("temp3"), intelGauges, []gauge{
			{device.GraphicsClock, "device/tile0/gt0/freq0/act_freq", megahertz, varies},
		}),
		// The first is the whole card's, and the second the GPU package's.
		energy:         []string{"hwmon/energy1_input", "hwmon/energy2_input"},
		idle:           []string{"device/tile0/gt0/gtidle/idle_residency_ms"},
		throttleStatus: "device/tile0/gt0/freq0/throttle/status", throttleFlags: "device/tile0/gt0/freq0/throttle/reason_",
	},
}

var amdGauges = slices.Concat(core("temp1"), hotspot("temp2"), memory("temp3"), []gauge{
	{device.PowerDraw, "hwmon/power1_average", per(1e6), varies},
	{device.PowerDraw, "hwmon/power1_input", per(1e6), varies},
	{device.PowerLimit, "hwmon/power1_cap", nonzero(per(1e6)), varies},
	{device.ComputeUtilization, "device/gpu_busy_percent", per(100), varies},
	{device.MemoryActivity, "device/mem_busy_percent", per(100), varies},
	{device.MemoryUsed, "device/mem_info_vram_used", number, varies},
	{device.MemoryTotal, "device/mem_info_vram_total", number, constant},
	{device.SharedMemoryUsed, "device/mem_info_gtt_used", number, varies},
	{device.SharedMemoryTotal, "device/mem_info_gtt_total", number, constant},
	{device.GraphicsClock, "hwmon/freq1_input", number, varies},
	{device.GraphicsClock, "device/pp_dpm_sclk", currentLevel, varies},
	{device.MemoryClock, "hwmon/freq2_input", number, varies},
	{device.MemoryClock, "device/pp_dpm_mclk", currentLevel, varies},
	{device.FanRPM, "hwmon/fan1_input", number, varies},
	{device.FanSpeed, "hwmon/pwm1", per(255), varies},
	{device.PCIeReplays, "device/pcie_replay_count", number, varies},
})

var intelGauges = []gauge{
	{device.PowerLimit, "hwmon/power1_max", nonzero(per(1e6)), varies},
	{device.PowerLimit, "hwmon/power2_max", nonzero(per(1e6)), varies},
	// These are the limits for a burst, which some cards give alone.
	{device.PowerLimit, "hwmon/power1_cap", nonzero(per(1e6)), varies},
	{device.PowerLimit, "hwmon/power2_cap", nonzero(per(1e6)), varies},
	{device.FanRPM, "hwmon/fan1_input", number, varies},
}

var (
	core    = thermometer(device.Temperature, device.TemperatureSlowdownLimit, device.TemperatureShutdownLimit)
	hotspot = thermometer(device.HotspotTemperature, device.HotspotTemperatureSlowdownLimit, device.HotspotTemperatureShutdownLimit)
	memory  = thermometer(device.MemoryTemperature, device.MemoryTemperatureSlowdownLimit, device.MemoryTemperatureShutdownLimit)
)

func thermometer(temperature, slowdown, shutdown device.Sensor) func(channel string) []gauge {
	return func(channel string) []gauge {
		return []gauge{
			{temperature, "hwmon/" + channel + "_input", per(1e3), varies},
			{slowdown, "hwmon/" + channel + "_crit", nonzero(per(1e3)), constant},
			{shutdown, "hwmon/" + channel + "_emergency", nonzero(per(1e3)), constant},
		}
	}
}

// integrated goes by which files exist, since reading one would wake the card.
func (d *driver) integrated(dir, address string) bool {
	if strings.HasPrefix(address, d.vendor.onDie) {
		return true
	}
	hwmon := findHwmon(dir, "amdgpu")
	has := func(name string) bool { return hwmon != "" && exists(filepath.Join(hwmon, name)) }
	// amdgpu gives only an APU a northbridge voltage, and gives it no limit for its temperature.
	return has("in1_input") || (has("temp1_input") && !has("temp1_crit"))
}
