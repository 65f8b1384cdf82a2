package metal

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// statistic is a sensor in PerformanceStatistics. Keys must match exactly, as others begin alike.
type statistic struct {
	sensor device.Sensor
	// keys are tried in order.
	keys []string
	unit unit
}

// unit converts a driver's number, and says whether it is a reading.
type unit func(float64) (float64, bool)

func plain(value float64) (float64, bool)     { return value, true }
func percent(value float64) (float64, bool)   { return value / 100, true }
func megahertz(value float64) (float64, bool) { return value * 1e6, true }

// unlessZero is for the sensors that give 0 on a card that lacks them, or is turned off.
func unlessZero(value float64) (float64, bool) { return value, value != 0 }

// commonStatistics are read of every GPU.
var commonStatistics = []statistic{
	{device.ComputeUtilization, []string{"Device Utilization %", "GPU Activity(%)"}, percent},
	{device.RendererActivity, []string{"Renderer Utilization %"}, percent},
	{device.TilerActivity, []string{"Tiler Utilization %"}, percent},
	{device.Restarts, []string{"recoveryCount"}, plain},
	{device.Temperature, []string{"Temperature(C)"}, unlessZero},
	{device.PowerDraw, []string{"Total Power(W)"}, unlessZero},
	{device.GraphicsClock, []string{"Core Clock(MHz)"}, megahertz},
	{device.MemoryClock, []string{"Memory Clock(MHz)"}, megahertz},
	{device.FanSpeed, []string{"Fan Speed(%)"}, percent},
	{device.FanRPM, []string{"Fan Speed(RPM)"}, plain},
}

var (
	unifiedMemory = []statistic{
		{device.MemoryUsed, []string{"In use system memory"}, plain},
		{device.MemoryAllocated, []string{"Alloc system memory"}, plain},
	}
	cardMemory = []statistic{
		{device.MemoryUsed, []string{"inUseVidMemoryBytes"}, plain},
		{device.MemoryFree, []string{"vramFreeBytes"}, plain},
		{device.SharedMemoryUsed, []string{"inUseSysMemoryBytes"}, plain},
	}
	// Intel's inUseVidMemoryBytes is 0, and its inUseSysMemoryBytes can fall below that and wrap.
	intelMemory = []statistic{{device.MemoryUsed, []string{"gartUsedBytes"}, plain}}
)

// family is the GPUs of one driver.
type family struct {
	// prefix begins the driver's class.
	prefix, vendor string
	integrated     bool
	memory         []statistic
}

const apple = "Apple"

// families ends with one that any class matches.
var families = [...]family{
	{"AGX", apple, true, unifiedMemory},
	{"AppleParavirt", apple, true, unifiedMemory},
	{"AMD", "AMD", false, cardMemory},
	{"Intel", "Intel", true, intelMemory},
	{"", "", false, cardMemory},
}
