// Package validate checks configuration values. Each error names the key, the value and how to fix it.
package validate

import (
	"fmt"
	"time"

	"go.opentelemetry.io/collector/confmap"
)

const (
	minDuration = 10 * time.Millisecond
	maxDuration = 365 * 24 * time.Hour
)

// Duration checks a timeout or an interval. A bare number is read as
// nanoseconds, so a value that is far too short usually lacks its unit.
func Duration(key string, value time.Duration) error {
	if value < minDuration || value > maxDuration {
		return fmt.Errorf("%s is %v: give a duration from %v to a year, with its unit, such as 30s", key, value, minDuration)
	}
	return nil
}

// Range checks that a number is between lowest and highest, inclusive.
func Range[N int | float64](key string, value, lowest, highest N) error {
	if value >= lowest && value <= highest {
		return nil
	}
	return fmt.Errorf("%s is %v: give a number from %v to %v", key, value, lowest, highest)
}

// OptionalDuration is [Duration] for a value that may also be 0.
func OptionalDuration(key string, value time.Duration) error {
	if value == 0 {
		return nil
	}
	return Duration(key, value)
}

// NumberOrText reads a value that may be written as a number or as text, such as a uid or a user name.
func NumberOrText(value confmap.ScalarValue, to *string) error {
	var number uint32
	if value.GetRaw() != nil && value.Unmarshal(&number) == nil {
		*to = fmt.Sprint(number)
		return nil
	}
	return value.Unmarshal(to)
}
