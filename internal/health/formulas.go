package health

import (
	"cmp"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// evidence is what a score is made of.
type evidence struct {
	device.Readings
	// recent is the errors of the last 10 minutes.
	recent tally
}

// smallMemory is the size, in bytes, under which an OpenCL device is of little use.
const smallMemory = 256 << 20

func formulas(c *Config) map[device.Backend]formula {
	steps := &c.Steps
	utilization, memory := reading(device.ComputeUtilization, 100), reading(device.MemoryUtilization, 100)
	busy, full := worded("utilization ", "%"), worded("memory ", "% full")
	weighted := func(w *FactorWeights) formula {
		return formula{factors: []factor{
			{device.FactorTemperature, reading(device.Temperature, 1), steps.Temperature.value, w.Temperature, worded("temperature ", " C")},
			{device.FactorThrottling, slowedDown, steps.Throttling.value, w.Throttling, just("throttling")},
			{device.FactorErrors, errorGravity, steps.Errors.value, w.Errors, just("errors in the last 10 minutes")},
			{device.FactorUtilization, utilization, steps.Utilization.value, w.Utilization, busy},
			{device.FactorMemory, memory, steps.Memory.value, w.Memory, full},
			{device.FactorPower, func(e *evidence) (float64, bool) { return powerPercent(e.Readings) }, steps.Power.value, w.Power, worded("power at ", "% of its limit")},
		}}
	}
	return map[device.Backend]formula{
		device.BackendCUDA: weighted(&c.Weights.CUDA),
		device.BackendDRM:  weighted(&c.Weights.DRM),
		device.BackendMetal: {subtractive: true, factors: []factor{
			{device.FactorThermal, reading(device.ThermalPressure, 1), steps.ThermalPressure.value, 1, worded("thermal pressure ", "")},
			{device.FactorDriver, restarts, steps.Restarts.value, 1, worded("GPU restarts in the last 10 minutes: ", "")},
			{device.FactorUtilization, utilization, func(percent float64) float64 { return 1 - percent/100 }, 0.05, busy},
			{device.FactorMemory, ownOrSharedFill, steps.Memory.value, 0, full},
		}},
		device.BackendOpenCL: {subtractive: true, factors: []factor{
			{device.FactorCompiler, reading(device.OpenCLCompiler, 1), under(1, 0.8), 1, just("having no compiler")},
			{device.FactorMemory, reading(device.OpenCLGlobalMemory, 1), under(smallMemory, 0.9), 1, just("having under 256 MiB")},
		}},
		device.BackendCPU: {subtractive: true, factors: []factor{
			{device.FactorUtilization, utilization, steps.CPUUtilization.value, 1, busy},
			{device.FactorMemory, memory, steps.CPUMemory.value, 1, full},
			{device.FactorThreads, reading(device.Threads, 1), steps.Threads.value, 1, worded("", " threads")},
		}},
	}
}

func just(words string) func(float64) string { return func(float64) string { return words } }

func under(bound, value float64) func(float64) float64 {
	return func(measure float64) float64 {
		if measure < bound {
			return value
		}
		return 1
	}
}

func reading(sensor device.Sensor, scale float64) func(*evidence) (float64, bool) {
	return func(e *evidence) (float64, bool) {
		value, ok := e.Value(sensor)
		return value * scale, ok
	}
}

// slowedDown leaves the software power cap to the power factor: it is normal at full load.
func slowedDown(e *evidence) (float64, bool) {
	hardware, hasHardware := e.Value(device.HardwareSlowdown)
	thermal, hasThermal := e.Value(device.ThermalThrottling)
	brake, _ := e.Value(device.PowerBrake)
	return min(hardware+thermal+brake, 1), hasHardware || hasThermal
}

func powerPercent(r device.Readings) (float64, bool) {
	draw, hasDraw := r.Value(device.PowerDraw)
	limit, hasLimit := r.Value(device.PowerLimit)
	return 100 * draw / limit, hasDraw && hasLimit
}

// errorGravity is unknown where nothing would tell of an error. Nor does silence
// in the kernel log vouch for a device that gives no readings at all.
func errorGravity(e *evidence) (float64, bool) {
	_, announced := e.Value(device.DriverErrors)
	_, counted := e.Value(device.UncorrectedErrors)
	known := counted || (announced && hasSensors(e.Readings))
	switch {
	case e.recent.uncorrected+e.recent.application > 0:
		return 2, known
	case e.recent.corrected > 0:
		return 1, known
	default:
		return 0, known
	}
}

func restarts(e *evidence) (float64, bool) {
	_, counted := e.Value(device.Restarts)
	return float64(e.recent.uncorrected), counted
}

// ownOrSharedFill goes by the host's memory for a GPU that has none of its own.
func ownOrSharedFill(e *evidence) (float64, bool) {
	if fill, ok := e.Value(device.MemoryUtilization); ok {
		return 100 * fill, true
	}
	free, hasFree := e.Value(device.SharedMemoryFree)
	total, hasTotal := e.Value(device.SharedMemoryTotal)
	return 100 * (1 - free/cmp.Or(total, 1)), hasFree && hasTotal
}
