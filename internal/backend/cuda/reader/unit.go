//go:build linux && cgo

package reader

import "math"

// unit converts the driver's number to a base unit.
type unit struct{ multiplier, divisor float64 }

var (
	unscaled = unit{1, 1}
	percent  = unit{1, 100}
	milli    = unit{1, 1e3}
	nano     = unit{1, 1e9}
	mega     = unit{1e6, 1}
	kibibyte = unit{1 << 10, 1}
)

// convert returns the value in the base unit. The 32-bit marker for "no value" becomes NaN, which
// is never plausible. Otherwise the marker could be mistaken for a valid count.
func (u unit) convert(raw float64) float64 {
	if raw == math.MaxUint32 {
		return math.NaN()
	}
	return raw * u.multiplier / u.divisor
}
