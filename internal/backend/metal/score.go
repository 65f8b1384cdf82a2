package metal

import (
	"cmp"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

func formula(c *health.Config) health.Formula {
	memory := health.MemoryFactor(c.Steps.Memory.Value, 0)
	memory.Measure = memoryPercent
	return health.Formula{Subtractive: true, Factors: []health.Factor{
		{Name: device.FactorThermal, Measure: health.Reading(device.ThermalPressure, 1), Value: c.Steps.ThermalPressure.Value, Weight: 1, Cause: health.CauseWith("thermal pressure ", "")},
		{Name: device.FactorDriver, Measure: recentRestarts, Value: c.Steps.Restarts.Value, Weight: 1, Cause: health.CauseWith("GPU restarts in the last 10 minutes: ", "")},
		health.UtilizationFactor(func(percent float64) float64 { return 1 - percent/100 }, 0.05),
		memory,
	}}
}

// recentRestarts relies on each restart being counted as an uncorrected error.
func recentRestarts(e *health.ScoreInput) (float64, bool) {
	_, counted := e.Value(device.Restarts)
	return e.RecentUncorrectedErrors(), counted
}

// memoryPercent uses the host's memory for a GPU that has no memory of its own.
func memoryPercent(e *health.ScoreInput) (float64, bool) {
	if ratio, ok := e.Value(device.MemoryUtilization); ok {
		return 100 * ratio, true
	}
	free, hasFree := e.Value(device.SharedMemoryFree)
	total, hasTotal := e.Value(device.SharedMemoryTotal)
	return 100 * (1 - free/cmp.Or(total, 1)), hasFree && hasTotal
}
