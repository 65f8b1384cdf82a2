//go:build linux && cgo

package reader

import (
	"math"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// constants are the sensors that are read once.
var constants = []device.Sensor{
	device.TemperatureOperatingLimit, device.TemperatureSlowdownLimit, device.TemperatureShutdownLimit,
	device.MemoryTemperatureOperatingLimit,
	device.MarginOperatingLimit, device.MarginSlowdownLimit, device.MarginShutdownLimit,
	device.PCIeMaxGeneration, device.PCIeMaxWidth,
}

// sheet collects the readings of one GPU or link. The first value of a sensor stands.
type sheet struct {
	readings device.Readings
	has      [math.MaxUint8 + 1]bool
	// kept holds the constants, and live counts the other readings.
	kept device.Readings
	live int
}

// clear begins a new read.
func (s *sheet) clear() {
	for _, reading := range s.readings {
		s.has[reading.Sensor] = false
	}
	s.readings, s.live = append(s.readings[:0], s.kept...), 0
	for _, reading := range s.kept {
		s.has[reading.Sensor] = true
	}
}

func (s *sheet) put(sensor device.Sensor, value float64) {
	s.putReading(device.Reading{Sensor: sensor, Value: value})
}

func (s *sheet) putFlag(sensor device.Sensor, set bool) {
	if set {
		s.put(sensor, 1)
	} else {
		s.put(sensor, 0)
	}
}

func (s *sheet) putReading(reading device.Reading) {
	if s.has[reading.Sensor] {
		return
	}
	s.readings, s.has[reading.Sensor] = append(s.readings, reading), true
	if slices.Contains(constants, reading.Sensor) {
		s.kept = append(s.kept, reading)
	} else {
		s.live++
	}
}

// unit turns the driver's number into a base unit.
type unit struct{ times, per float64 }

var (
	plain    = unit{1, 1}
	percent  = unit{1, 100}
	milli    = unit{1, 1e3}
	nano     = unit{1, 1e9}
	mega     = unit{1e6, 1}
	kibibyte = unit{1 << 10, 1}
)

// convert turns the 32-bit marker for "no value" into NaN, which is never
// plausible. As a count it would otherwise pass for a reading.
func (u unit) convert(raw float64) float64 {
	if raw == math.MaxUint32 {
		return math.NaN()
	}
	return raw * u.times / u.per
}
