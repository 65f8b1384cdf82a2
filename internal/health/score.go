package health

import (
	"math"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// Factor is one row of a formula.
type Factor struct {
	Name device.Factor
	// Measure reports false if the device does not report the required readings.
	Measure func(*ScoreInput) (float64, bool)
	// Value turns the measure into a value from 0 to 1.
	Value  func(measure float64) float64
	Weight float64
	// Cause describes a measure that lowered the score.
	Cause func(measure float64) string
}

// Formula is how one backend's devices are scored.
type Formula struct {
	Factors []Factor
	// Subtractive subtracts each factor's weighted shortfall from 1, instead of taking
	// their weighted mean. A factor with no weight is then reported and not counted.
	Subtractive bool
}

// scoreResult is a score with its explanation. If factors is empty, there is no score.
type scoreResult struct {
	score   float64
	factors []device.FactorValue
	causes  []string
}

// apply leaves out the factors that cannot be read, and rescales the others' weights.
func (f Formula) apply(e *ScoreInput) scoreResult {
	result := scoreResult{factors: make([]device.FactorValue, 0, len(f.Factors))}
	var shortfall, totalWeight float64
	for _, factor := range f.Factors {
		measure, ok := factor.Measure(e)
		if !ok || (factor.Weight == 0 && !f.Subtractive) {
			continue
		}
		value := factor.Value(measure)
		result.factors = append(result.factors, device.FactorValue{Factor: factor.Name, Value: value})
		if value < 1 && factor.Weight > 0 {
			result.causes = append(result.causes, factor.Cause(measure))
		}
		shortfall += factor.Weight * (1 - value)
		totalWeight += factor.Weight
	}
	if totalWeight == 0 {
		return scoreResult{}
	}
	if !f.Subtractive {
		shortfall /= totalWeight
	}
	// Adding 1e-6 makes an exact half round up despite floating-point error.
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
