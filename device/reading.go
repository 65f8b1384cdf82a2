package device

import (
	"slices"
	"time"
)

// Reading is one sensor's value.
type Reading struct {
	Sensor Sensor  `json:"sensor"`
	Value  float64 `json:"value"`
	// Since is when a cumulative sensor began to count.
	Since time.Time `json:"since,omitzero"`
}

// Readings holds at most one reading of each sensor. An unsupported, implausible or stale reading is omitted,
// never reported as zero.
type Readings []Reading

// Value returns a sensor's value, and whether there is one.
func (r Readings) Value(sensor Sensor) (float64, bool) {
	for i := range r {
		if r[i].Sensor == sensor {
			return r[i].Value, true
		}
	}
	return 0, false
}

// Limits returns the known limits of a sensor.
func (r Readings) Limits(sensor Sensor) Readings {
	var limits Readings
	for _, reading := range r {
		if slices.Contains(sensorLimits[sensor], reading.Sensor) {
			limits = append(limits, reading)
		}
	}
	return limits
}

// Add appends a reading.
func (r *Readings) Add(sensor Sensor, value float64) {
	*r = append(*r, Reading{Sensor: sensor, Value: value})
}

// Link holds the readings of one NVLink.
type Link struct {
	Number   int      `json:"number"`
	Readings Readings `json:"readings"`
}

// MainTemperature returns the core temperature. For a device that has none, such as an MI300, it
// returns the hotspot's temperature, or else the memory's.
func (r Readings) MainTemperature() (float64, bool) {
	for _, sensor := range [...]Sensor{Temperature, HotspotTemperature, MemoryTemperature} {
		if celsius, ok := r.Value(sensor); ok {
			return celsius, true
		}
	}
	return 0, false
}
