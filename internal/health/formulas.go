package health

import (
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// ScoreInput is the input of a score's formula.
type ScoreInput struct {
	device.Readings
	// recent counts the errors of the last 10 minutes.
	recent errorCounts
}

// RecentUncorrectedErrors counts the uncorrected errors of the last 10 minutes.
func (e *ScoreInput) RecentUncorrectedErrors() float64 { return float64(e.recent.uncorrected) }

// GPUFormula is the weighted mean of the usual factors, for a GPU whose driver gives the usual sensors.
func GPUFormula(steps *StepTables, weights *FactorWeights) Formula {
	power := func(e *ScoreInput) (float64, bool) { return powerPercent(e.Readings) }
	return Formula{Factors: []Factor{
		{device.FactorTemperature, Reading(device.Temperature, 1), steps.Temperature.Value, weights.Temperature, CauseWith("temperature ", " C")},
		{device.FactorThrottling, throttlingActive, steps.Throttling.Value, weights.Throttling, Cause("throttling")},
		{device.FactorErrors, errorSeverity, steps.Errors.Value, weights.Errors, Cause("errors in the last 10 minutes")},
		UtilizationFactor(steps.Utilization.Value, weights.Utilization),
		MemoryFactor(steps.Memory.Value, weights.Memory),
		{device.FactorPower, power, steps.Power.Value, weights.Power, CauseWith("power at ", "% of its limit")},
	}}
}

// ErrorsFormula is for a device that has no load, such as a switch. Only its recent errors lower its score.
func ErrorsFormula(steps *StepTables) Formula {
	measure := func(e *ScoreInput) (float64, bool) {
		severity, _ := errorSeverity(e)
		return severity, true
	}
	return Formula{Subtractive: true, Factors: []Factor{{device.FactorErrors, measure, steps.Errors.Value, errorsWeight, Cause("errors in the last 10 minutes")}}}
}

// errorsWeight is the same as the default weight of errors for an AMD or Intel GPU.
const errorsWeight = 0.3

// UtilizationFactor scores how busy a device is, in percent.
func UtilizationFactor(value func(percent float64) float64, weight float64) Factor {
	return Factor{device.FactorUtilization, Reading(device.ComputeUtilization, 100), value, weight, CauseWith("utilization ", "%")}
}

// MemoryFactor scores how full a device's memory is, in percent.
func MemoryFactor(value func(percent float64) float64, weight float64) Factor {
	return Factor{device.FactorMemory, Reading(device.MemoryUtilization, 100), value, weight, CauseWith("memory ", "% full")}
}

// CauseWith returns a [Factor.Cause] that puts the measure, as a whole number, between two texts.
func CauseWith(before, after string) func(float64) string {
	return func(measure float64) string { return before + strconv.FormatFloat(measure, 'f', 0, 64) + after }
}

// Cause returns a [Factor.Cause] that does not include the measure.
func Cause(text string) func(float64) string { return func(float64) string { return text } }

// Reading returns a [Factor.Measure] that is a sensor's value multiplied by a scale.
func Reading(sensor device.Sensor, scale float64) func(*ScoreInput) (float64, bool) {
	return func(e *ScoreInput) (float64, bool) {
		value, ok := e.Value(sensor)
		return value * scale, ok
	}
}

// throttlingActive ignores the software power cap, which is normal at full load and is covered by the power factor.
func throttlingActive(e *ScoreInput) (float64, bool) {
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

// errorSeverity is unknown if the device has no source of errors. It is also unknown if the device
// has no readings at all, because a kernel log with no errors does not prove that such a device works.
func errorSeverity(e *ScoreInput) (float64, bool) {
	_, hasDriverErrors := e.Value(device.DriverErrors)
	_, hasErrorCounter := e.Value(device.UncorrectedErrors)
	known := hasErrorCounter || (hasDriverErrors && hasSensors(e.Readings))
	switch {
	case e.recent.uncorrected+e.recent.application > 0:
		return 2, known
	case e.recent.corrected > 0:
		return 1, known
	default:
		return 0, known
	}
}
