package metal

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// statistic is a sensor in PerformanceStatistics. Keys must match exactly, because other keys have the same prefix.
type statistic struct {
	sensor device.Sensor
	// keys are tried in order.
	keys []string
	unit unit
}

// unit converts a driver's number, and reports whether it is a reading.
type unit func(float64) (float64, bool)

func unscaled(value float64) (float64, bool)  { return value, true }
func percent(value float64) (float64, bool)   { return value / 100, true }
func megahertz(value float64) (float64, bool) { return value * 1e6, true }

// nonzero is for sensors that read 0 if the card does not have them or is turned off.
func nonzero(value float64) (float64, bool) { return value, value != 0 }

// commonStatistics are read from every GPU.
var commonStatistics = []statistic{
	{device.ComputeUtilization, []string{"Device Utilization %", "GPU Activity(%)"}, percent},
	{device.RendererActivity, []string{"Renderer Utilization %"}, percent},
	{device.TilerActivity, []string{"Tiler Utilization %"}, percent},
	{device.Restarts, []string{"recoveryCount"}, unscaled},
	{device.Temperature, []string{"Temperature(C)"}, nonzero},
	{device.PowerDraw, []string{"Total Power(W)"}, nonzero},
	{device.GraphicsClock, []string{"Core Clock(MHz)"}, megahertz},
	{device.MemoryClock, []string{"Memory Clock(MHz)"}, megahertz},
	{device.FanSpeed, []string{"Fan Speed(%)"}, percent},
	{device.FanRPM, []string{"Fan Speed(RPM)"}, unscaled},
}

var (
	unifiedMemory = []statistic{
		{device.MemoryUsed, []string{"In use system memory"}, unscaled},
		{device.MemoryAllocated, []string{"Alloc system memory"}, unscaled},
	}
	cardMemory = []statistic{
		{device.MemoryUsed, []string{"inUseVidMemoryBytes"}, unscaled},
		{device.MemoryFree, []string{"vramFreeBytes"}, unscaled},
		{device.SharedMemoryUsed, []string{"inUseSysMemoryBytes"}, unscaled},
	}
	// Intel's inUseVidMemoryBytes is always 0, and its inUseSysMemoryBytes can go below 0 and wrap around.
	intelMemory = []statistic{{device.MemoryUsed, []string{"gartUsedBytes"}, unscaled}}
)

// driver describes the GPUs of one kind of driver.
type driver struct {
	// classPrefix is the start of the driver's class name.
	classPrefix, vendor string
	integrated          bool
	memory              []statistic
}

const apple = "Apple"

// drivers is searched in order. The last entry matches any class.
var drivers = [...]driver{
	{"AGX", apple, true, unifiedMemory},
	{"AppleParavirt", apple, true, unifiedMemory},
	{"AMD", "AMD", false, cardMemory},
	{"Intel", "Intel", true, intelMemory},
	{"", "", false, cardMemory},
}
