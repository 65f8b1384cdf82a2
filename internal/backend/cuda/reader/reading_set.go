//go:build linux && cgo

package reader

import (
	"math"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// constantSensors never change, so they are read only once.
var constantSensors = []device.Sensor{
	device.TemperatureOperatingLimit, device.TemperatureSlowdownLimit, device.TemperatureShutdownLimit,
	device.MemoryTemperatureOperatingLimit,
	device.MarginOperatingLimit, device.MarginSlowdownLimit, device.MarginShutdownLimit, device.MemoryMarginOperatingLimit,
	device.PCIeMaxGeneration, device.PCIeMaxWidth, device.GraphicsClockLimit,
}

// readingSet collects the readings of one GPU, MIG instance or link. Only the first value of each sensor is kept.
type readingSet struct {
	readings device.Readings
	has      [math.MaxUint8 + 1]bool
	// constants holds the readings of constantSensors. variableCount is the number of other readings.
	constants     device.Readings
	variableCount int
}

// clear removes all readings except the constants, before a new read.
func (s *readingSet) clear() {
	for _, reading := range s.readings {
		s.has[reading.Sensor] = false
	}
	s.readings = append(s.readings[:0], s.constants...)
	s.variableCount = 0
	for _, reading := range s.constants {
		s.has[reading.Sensor] = true
	}
}

func (s *readingSet) put(sensor device.Sensor, value float64) {
	s.putReading(device.Reading{Sensor: sensor, Value: value})
}

// raise sets a lower bound for a reading that has been put.
func (s *readingSet) raise(sensor device.Sensor, least float64) {
	if i := slices.IndexFunc(s.readings, func(r device.Reading) bool { return r.Sensor == sensor }); i >= 0 {
		s.readings[i].Value = max(s.readings[i].Value, least)
	}
}

func (s *readingSet) putFlag(sensor device.Sensor, set bool) {
	if set {
		s.put(sensor, 1)
	} else {
		s.put(sensor, 0)
	}
}

func (s *readingSet) putReading(reading device.Reading) {
	if s.has[reading.Sensor] {
		return
	}
	s.readings = append(s.readings, reading)
	s.has[reading.Sensor] = true
	if slices.Contains(constantSensors, reading.Sensor) {
		s.constants = append(s.constants, reading)
	} else {
		s.variableCount++
	}
}
