package health

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Steps is a step function, with its steps in ascending order. Below its first step the value is 1.
type Steps []Step

// Step is the value for the measures that are at or above From, or strictly above Above.
type Step struct {
	From  *float64 `mapstructure:"from"`
	Above *float64 `mapstructure:"above"`
	Value *float64 `mapstructure:"value"`
}

// Value returns the value of the highest step that a measure reaches.
func (s Steps) Value(measure float64) float64 {
	// Floating-point error can put a ratio times 100 just beside a step's bound.
	measure = math.Round(measure*1e9) / 1e9
	value := 1.0
	for _, step := range s {
		if (step.From != nil && measure >= *step.From) || (step.Above != nil && measure > *step.Above) {
			value = *step.Value
		}
	}
	return value
}

// Validate implements the Collector's configuration check.
func (s Steps) Validate() error {
	previous := math.Inf(-1)
	for _, step := range s {
		bound := cmp.Or(step.From, step.Above)
		if bound == nil {
			continue
		}
		if !(*bound > previous) {
			return fmt.Errorf("the step at %v comes after the step at %v: list the steps in rising order", *bound, previous)
		}
		previous = *bound
	}
	return nil
}

// Validate implements the Collector's configuration check.
func (s Step) Validate() error {
	if (s.From == nil) == (s.Above == nil) || s.Value == nil {
		return errors.New("a step needs a value and one of from and above, as in {from: 70, value: 0.9}")
	}
	return validate.Range("value", *s.Value, 0, 1)
}
