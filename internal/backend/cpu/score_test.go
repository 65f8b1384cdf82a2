package cpu

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

func assess(readings ...device.Reading) device.Snapshot {
	config := health.DefaultConfig()
	assessor := health.NewAssessor(config, map[device.Backend]health.Formula{device.BackendCPU: Description.Formula(&config)}, time.Time{})
	identity := device.Identity{Kind: device.KindCPU, Backend: device.BackendCPU}
	return assessor.Assess(&health.Observation{Identity: identity, Readings: readings}, &health.History{})
}

func TestScoreAtEachStepBoundary(t *testing.T) {
	for sensor, scores := range map[device.Sensor]map[float64]float64{
		device.ComputeUtilization: {0.6: 1, 0.601: 0.9, 0.8: 0.9, 0.801: 0.8},
		device.MemoryUtilization:  {0.6: 1, 0.601: 0.9, 0.8: 0.9, 0.801: 0.8},
		device.Threads:            {100: 1, 101: 0.9},
	} {
		for value, want := range scores {
			assert.InDelta(t, want, assess(device.Reading{Sensor: sensor, Value: value}).Score, 0, "%s at %v", sensor, value)
		}
	}
}

func TestLoadLowersTheScoreButIsNotAFault(t *testing.T) {
	s := assess(
		device.Reading{Sensor: device.ComputeUtilization, Value: 0.9}, device.Reading{Sensor: device.MemoryUtilization, Value: 0.9},
		device.Reading{Sensor: device.Threads, Value: 200}, device.Reading{Sensor: device.Temperature, Value: 95},
	)
	assert.InDelta(t, 0.5, s.Score, 0)
	assert.Equal(t, device.StatusCritical, s.Status)
	assert.Equal(t, device.StateOK, s.Fault.State)
}
