package health

import (
	"math"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// factor is one row of a formula.
type factor struct {
	name    device.Factor
	measure func(device.Readings) (float64, bool)
	steps   Steps
	weight  float64
	// cause words a measure that lowered the score.
	cause func(measure float64) string
}

// formula is how one backend's devices are scored.
type formula struct {
	factors []factor
	// subtractive takes each factor's shortfall off 1, instead of their weighted mean.
	subtractive bool
}

func formulas(c *Config) map[device.Backend]formula {
	steps, cuda := &c.Steps, &c.Weights.CUDA
	return map[device.Backend]formula{
		device.BackendCUDA: {factors: []factor{
			{device.FactorTemperature, reading(device.Temperature, 1), steps.Temperature, cuda.Temperature, worded("temperature ", " C")},
			{device.FactorThrottling, slowedDown, steps.Throttling, cuda.Throttling, func(float64) string { return "throttling" }},
			{device.FactorUtilization, reading(device.ComputeUtilization, 100), steps.Utilization, cuda.Utilization, worded("utilization ", "%")},
			{device.FactorMemory, reading(device.MemoryUtilization, 100), steps.Memory, cuda.Memory, worded("memory ", "% full")},
			{device.FactorPower, powerPercent, steps.Power, cuda.Power, worded("power at ", "% of its limit")},
		}},
		device.BackendCPU: {subtractive: true, factors: []factor{
			{device.FactorUtilization, reading(device.ComputeUtilization, 100), steps.CPUUtilization, 1, worded("utilization ", "%")},
			{device.FactorMemory, reading(device.MemoryUtilization, 100), steps.CPUMemory, 1, worded("memory ", "% full")},
			{device.FactorThreads, reading(device.Threads, 1), steps.Threads, 1, worded("", " threads")},
		}},
	}
}

func reading(sensor device.Sensor, scale float64) func(device.Readings) (float64, bool) {
	return func(r device.Readings) (float64, bool) {
		value, ok := r.Value(sensor)
		return value * scale, ok
	}
}

// slowedDown leaves the software power cap to the power factor: it is normal at full load.
func slowedDown(r device.Readings) (float64, bool) {
	hardware, ok := r.Value(device.HardwareSlowdown)
	thermal, _ := r.Value(device.ThermalThrottling)
	brake, _ := r.Value(device.PowerBrake)
	return min(hardware+thermal+brake, 1), ok
}

func powerPercent(r device.Readings) (float64, bool) {
	draw, hasDraw := r.Value(device.PowerDraw)
	limit, hasLimit := r.Value(device.PowerLimit)
	return 100 * draw / limit, hasDraw && hasLimit
}

// scored is a score with its explanation. There is none without factors.
type scored struct {
	score   float64
	factors []device.FactorValue
	causes  []string
}

// apply leaves out the factors that cannot be read, and rescales the others' weights.
func (f formula) apply(readings device.Readings) scored {
	result := scored{factors: make([]device.FactorValue, 0, len(f.factors))}
	var shortfall, weights float64
	for _, factor := range f.factors {
		measure, ok := factor.measure(readings)
		if !ok || factor.weight == 0 {
			continue
		}
		value := factor.steps.value(measure)
		result.factors = append(result.factors, device.FactorValue{Factor: factor.name, Value: value})
		if value < 1 {
			result.causes = append(result.causes, factor.cause(measure))
		}
		shortfall, weights = shortfall+factor.weight*(1-value), weights+factor.weight
	}
	if weights == 0 {
		return scored{}
	}
	if !f.subtractive {
		shortfall /= weights
	}
	// The nudge makes an exact half round up, whichever side of it the floats fell.
	result.score = max(0, math.Round((1-shortfall)*1000+1e-6)/1000)
	return result
}

func (t *Thresholds) status(score float64) device.Status {
	switch {
	case score > t.Healthy:
		return device.StatusHealthy
	case score >= t.Warning:
		return device.StatusWarning
	case score >= t.Critical:
		return device.StatusCritical
	default:
		return device.StatusError
	}
}
