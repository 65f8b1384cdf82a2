package health

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestOverheatingNamesTheSensorAtFault(t *testing.T) {
	h100 := func(memory, margin, slowdown float64) values {
		return values{
			device.Temperature: 87, device.MemoryTemperature: memory, device.TemperatureMargin: margin, device.SoftwareThermalSlowdown: slowdown,
			device.MarginSlowdownLimit: -2, device.MemoryMarginOperatingLimit: 0,
		}
	}
	for want, cases := range map[string][]values{
		"the memory is at 98 C": {
			h100(98, 0, 0), h100(98, 5, 1),
			{device.Temperature: 60, device.MemoryTemperature: 98, device.MemoryTemperatureOperatingLimit: 95},
		},
		"the hotspot is at 105 C": {{device.Temperature: 60, device.HotspotTemperature: 105, device.HotspotTemperatureSlowdownLimit: 100}},
		"the core is at 87 C":     {h100(80, -2, 1)},
		"^ok$":                    {h100(98, 5, 0), h100(90, 0, 1), {device.MemoryTemperature: 98, device.MemoryTemperatureSlowdownLimit: 105}},
	} {
		for _, readings := range cases {
			assert.Regexp(t, want, verdictAfter(newGPU(), 3, constant(readings)), "%v", readings)
		}
	}
}

func TestThermalSlowdownIsAFaultOnlyIfItKeepsABusyGPUSlowForFiveMinutes(t *testing.T) {
	slowed := func(megahertz, utilization float64) func(float64) values {
		return constant(values{
			device.SoftwareThermalSlowdown: 1, device.GraphicsClock: megahertz * 1e6, device.GraphicsClockLimit: 1980e6, device.ComputeUtilization: utilization,
		})
	}
	assert.Equal(t, "ok", verdictAfter(newGPU(), 30, slowed(345, 1)))
	assert.Equal(t, "degraded overheating: Overheating: heat keeps the clock at 345 of 1980 MHz", verdictAfter(newGPU(), 31, slowed(345, 1)))
	assert.Equal(t, "ok", verdictAfter(newGPU(), 99, slowed(1500, 1)))
	assert.Equal(t, "ok", verdictAfter(newGPU(), 99, slowed(345, 0)))
}
