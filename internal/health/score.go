package health

import (
	"math"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// factor is one row of a formula.
type factor struct {
	name    device.Factor
	measure func(*evidence) (float64, bool)
	value   func(measure float64) float64
	weight  float64
	// cause words a measure that lowered the score.
	cause func(measure float64) string
}

// formula is how one backend's devices are scored.
type formula struct {
	factors []factor
	// subtractive takes each factor's shortfall off 1, instead of their weighted mean. One of no weight is only shown.
	subtractive bool
}

// scored is a score with its explanation. There is none without factors.
type scored struct {
	score   float64
	factors []device.FactorValue
	causes  []string
}

// apply leaves out the factors that cannot be read, and rescales the others' weights.
func (f formula) apply(e *evidence) scored {
	result := scored{factors: make([]device.FactorValue, 0, len(f.factors))}
	var shortfall, weights float64
	for _, factor := range f.factors {
		measure, ok := factor.measure(e)
		if !ok || (factor.weight == 0 && !f.subtractive) {
			continue
		}
		value := factor.value(measure)
		result.factors = append(result.factors, device.FactorValue{Factor: factor.name, Value: value})
		if value < 1 && factor.weight > 0 {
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
