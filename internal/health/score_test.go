package health

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestEveryStepBoundary(t *testing.T) {
	ratio := func(sensor device.Sensor) func(float64) values {
		return func(percent float64) values { return values{sensor: percent / 100} }
	}
	memory := func(percent float64) values { return values{device.MemoryUsed: percent * 1e7, device.MemoryTotal: 1e9} }
	for name, c := range map[string]struct {
		newDevice func() *testDevice
		read      func(measure float64) values
		scores    map[float64]float64
	}{
		"temperature": {newGPU, func(c float64) values { return values{device.Temperature: c} }, map[float64]float64{
			69.9: 1, 70: 0.9, 74.9: 0.9, 75: 0.7, 79.9: 0.7, 80: 0.5, 84.9: 0.5, 85: 0.3, 89.9: 0.3, 90: 0.1,
		}},
		"utilization": {newGPU, ratio(device.ComputeUtilization), map[float64]float64{0: 1, 89.9: 1, 90: 0.9, 94.9: 0.9, 95: 0.8, 100: 0.8}},
		"memory":      {newGPU, memory, map[float64]float64{79.9: 1, 80: 0.9, 89.9: 0.9, 90: 0.7, 94.9: 0.7, 95: 0.5}},
		"power": {
			newGPU, func(percent float64) values { return values{device.PowerDraw: percent * 3.3, device.PowerLimit: 330} },
			map[float64]float64{79.9: 1, 80: 0.9, 89.9: 0.9, 90: 0.8, 94.9: 0.8, 95: 0.7, 110: 0.7},
		},
	} {
		for measure, want := range c.scores {
			// With only one factor, the score is that factor's value.
			assert.InDelta(t, want, c.newDevice().read(c.read(measure)).Score, 0, "%s at %v", name, measure)
		}
	}
}

func TestThrottlingReasonsSetTheFlagAndLowerTheScore(t *testing.T) {
	for name, c := range map[string]struct {
		values    values
		score     float64
		throttled bool
	}{
		"nothing":           {values{}, 1, false},
		"sync boost":        {values{device.SyncBoost: 1}, 1, false},
		"power cap":         {values{device.PowerCap: 1, device.PowerThrottling: 1}, 1, true},
		"software thermal":  {values{device.ThermalThrottling: 1}, 0.5, true},
		"hardware thermal":  {values{device.ThermalThrottling: 2}, 0.5, true},
		"hardware slowdown": {values{device.HardwareSlowdown: 1}, 0.5, true},
		"power brake":       {values{device.PowerBrake: 1, device.PowerThrottling: 2}, 0.5, true},
	} {
		c.values[device.HardwareSlowdown] += 0
		s := newGPU().read(c.values)
		assert.InDelta(t, c.score, s.Score, 0, name)
		assert.Equal(t, c.throttled, s.Throttled, name)
	}
}

func TestScoreHasItsFactorsAndCauses(t *testing.T) {
	s := newGPU().read(values{
		device.Temperature: 82, device.ComputeUtilization: 0.96, device.MemoryUsed: 92, device.MemoryTotal: 100,
		device.PowerDraw: 690, device.PowerLimit: 700, device.HardwareSlowdown: 0, device.PowerCap: 1,
	})
	assert.InDelta(t, 0.75, s.Score, 0)
	assert.Equal(t, []device.FactorValue{
		{Factor: device.FactorTemperature, Value: 0.5},
		{Factor: device.FactorThrottling, Value: 1},
		{Factor: device.FactorUtilization, Value: 0.8},
		{Factor: device.FactorMemory, Value: 0.7},
		{Factor: device.FactorPower, Value: 0.7},
	}, s.Factors)
	assert.Equal(t, "No fault; the score is lowered by temperature 82 C, utilization 96%, memory 92% full, power at 99% of its limit", s.Message)
}

func TestStatusBoundaries(t *testing.T) {
	thresholds := DefaultConfig().Thresholds
	for score, want := range map[float64]device.Status{
		0.901: device.StatusHealthy, 0.9: device.StatusWarning, 0.7: device.StatusWarning,
		0.699: device.StatusCritical, 0.5: device.StatusCritical, 0.499: device.StatusError, 0: device.StatusError,
	} {
		assert.Equal(t, want, thresholds.status(score), "%v", score)
	}
}

func TestConfiguredWeightsAndStepsAreUsed(t *testing.T) {
	config := DefaultConfig()
	config.Weights.CUDA = FactorWeights{Temperature: 3, Utilization: 1}
	config.Steps.Temperature = Steps{{Above: new(50.0), Value: new(0.2)}}
	gpu := newGPU()
	gpu.Assessor = newAssessor(config)
	s := gpu.read(values{device.Temperature: 51, device.ComputeUtilization: 0, device.MemoryUtilization: 1})
	assert.InDelta(t, 0.4, s.Score, 0)
	assert.Len(t, s.Factors, 2)
}
