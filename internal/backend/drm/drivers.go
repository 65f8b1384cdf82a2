package drm

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// driver lists the files in which a kernel driver provides each reading. The paths are relative to
// the card's directory, except that hwmon/ stands for the card's own hwmon directory.
type driver struct {
	vendor *vendor
	// hwmon is the chip name of that directory. i915 also has other hwmon directories, for its tiles.
	hwmon  string
	gauges []gauge
	// energy lists energy counters, in microjoules. The first that exists is read.
	energy []string
	// idle lists counters of the time that the render engine was powered down, in milliseconds. The first that exists is read.
	idle []string
	// throttleStatus is Intel's file that holds 1 while any throttle reason is active.
	// throttleReasonPrefix is the start of the path of each reason's file.
	throttleStatus, throttleReasonPrefix string
}

type vendor struct {
	name string
	// integratedAddressPrefix is the start of the PCI address of a GPU on the processor's root bus.
	integratedAddressPrefix string
	// switchVendorIDs are the PCI vendor ids of the PCIe switch that is built into the vendor's cards.
	switchVendorIDs []string
}

var (
	amd   = &vendor{name: "AMD", integratedAddressPrefix: "0000:00:01.", switchVendorIDs: []string{"0x1002", "0x1022"}}
	intel = &vendor{name: "Intel", integratedAddressPrefix: "0000:00:02.", switchVendorIDs: []string{"0x8086"}}
)

// drivers is keyed by the driver name in uevent, because some models work with two different drivers.
var drivers = map[string]*driver{
	"amdgpu": {vendor: amd, hwmon: "amdgpu", gauges: amdGauges},
	"radeon": {vendor: amd, hwmon: "radeon", gauges: amdGauges},
	"i915": {
		vendor: intel, hwmon: "i915",
		gauges: slices.Concat(coreTemperature("temp1"), intelGauges, []gauge{
			{device.GraphicsClock, "gt/gt0/rps_act_freq_mhz", parseMegahertz, varies},
			{device.GraphicsClock, "gt_act_freq_mhz", parseMegahertz, varies},
		}),
		energy:         []string{"hwmon/energy1_input"},
		idle:           []string{"gt/gt0/rc6_residency_ms", "power/rc6_residency_ms"},
		throttleStatus: "gt/gt0/throttle_reason_status", throttleReasonPrefix: "gt/gt0/throttle_reason_",
	},
	"xe": {
		vendor: intel, hwmon: "xe",
		gauges: slices.Concat(coreTemperature("temp2"), memoryTemperature("temp3"), intelGauges, []gauge{
			{device.GraphicsClock, "device/tile0/gt0/freq0/act_freq", parseMegahertz, varies},
		}),
		// energy1 covers the whole card, and energy2 covers the GPU package.
		energy:         []string{"hwmon/energy1_input", "hwmon/energy2_input"},
		idle:           []string{"device/tile0/gt0/gtidle/idle_residency_ms"},
		throttleStatus: "device/tile0/gt0/freq0/throttle/status", throttleReasonPrefix: "device/tile0/gt0/freq0/throttle/reason_",
	},
}

var amdGauges = slices.Concat(coreTemperature("temp1"), hotspotTemperature("temp2"), memoryTemperature("temp3"), []gauge{
	{device.PowerDraw, "hwmon/power1_average", dividedBy(1e6), varies},
	{device.PowerDraw, "hwmon/power1_input", dividedBy(1e6), varies},
	{device.PowerLimit, "hwmon/power1_cap", nonzero(dividedBy(1e6)), varies},
	{device.ComputeUtilization, "device/gpu_busy_percent", dividedBy(100), varies},
	{device.MemoryActivity, "device/mem_busy_percent", dividedBy(100), varies},
	{device.MemoryUsed, "device/mem_info_vram_used", parseNumber, varies},
	{device.MemoryTotal, "device/mem_info_vram_total", parseNumber, constant},
	{device.SharedMemoryUsed, "device/mem_info_gtt_used", parseNumber, varies},
	{device.SharedMemoryTotal, "device/mem_info_gtt_total", parseNumber, constant},
	{device.GraphicsClock, "hwmon/freq1_input", parseNumber, varies},
	{device.GraphicsClock, "device/pp_dpm_sclk", parseCurrentClock, varies},
	{device.MemoryClock, "hwmon/freq2_input", parseNumber, varies},
	{device.MemoryClock, "device/pp_dpm_mclk", parseCurrentClock, varies},
	{device.FanRPM, "hwmon/fan1_input", parseNumber, varies},
	{device.FanSpeed, "hwmon/pwm1", dividedBy(255), varies},
	{device.PCIeReplays, "device/pcie_replay_count", parseNumber, varies},
})

var intelGauges = []gauge{
	{device.PowerLimit, "hwmon/power1_max", nonzero(dividedBy(1e6)), varies},
	{device.PowerLimit, "hwmon/power2_max", nonzero(dividedBy(1e6)), varies},
	// These are burst limits. Some cards provide no other limit.
	{device.PowerLimit, "hwmon/power1_cap", nonzero(dividedBy(1e6)), varies},
	{device.PowerLimit, "hwmon/power2_cap", nonzero(dividedBy(1e6)), varies},
	{device.FanRPM, "hwmon/fan1_input", parseNumber, varies},
}

var (
	coreTemperature    = temperatureGauges(device.Temperature, device.TemperatureSlowdownLimit, device.TemperatureShutdownLimit)
	hotspotTemperature = temperatureGauges(device.HotspotTemperature, device.HotspotTemperatureSlowdownLimit, device.HotspotTemperatureShutdownLimit)
	memoryTemperature  = temperatureGauges(device.MemoryTemperature, device.MemoryTemperatureSlowdownLimit, device.MemoryTemperatureShutdownLimit)
)

func temperatureGauges(temperature, slowdown, shutdown device.Sensor) func(channel string) []gauge {
	return func(channel string) []gauge {
		return []gauge{
			{temperature, "hwmon/" + channel + "_input", dividedBy(1e3), varies},
			{slowdown, "hwmon/" + channel + "_crit", nonzero(dividedBy(1e3)), constant},
			{shutdown, "hwmon/" + channel + "_emergency", nonzero(dividedBy(1e3)), constant},
		}
	}
}

// isIntegrated decides by which sensor files exist, because reading one would wake the card.
func (d *driver) isIntegrated(dir, address string) bool {
	if strings.HasPrefix(address, d.vendor.integratedAddressPrefix) {
		return true
	}
	hwmon := findHwmon(dir, "amdgpu")
	has := func(name string) bool { return hwmon != "" && exists(filepath.Join(hwmon, name)) }
	// With amdgpu, only an APU has a northbridge voltage, and an APU has no temperature limit.
	return has("in1_input") || (has("temp1_input") && !has("temp1_crit"))
}
