package health

import (
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// inheritedSensors are the sensors whose readings a MIG instance takes from its GPU.
var inheritedSensors = []device.Sensor{
	device.Temperature, device.PowerDraw, device.PowerLimit,
	device.ThermalThrottling, device.PowerThrottling, device.HardwareSlowdown, device.PowerBrake,
}

// AssessInstance is Assess for a MIG instance, which has no verdict of its own.
func (a *Assessor) AssessInstance(observation *Observation, history *History, parent *device.Snapshot) device.Snapshot {
	s := a.newSnapshot(observation, history)
	for _, reading := range parent.Readings {
		if slices.Contains(inheritedSensors, reading.Sensor) {
			s.Readings = append(s.Readings, reading)
		}
	}
	addDerivedValues(&s)
	a.UpdateInstanceVerdict(&s, history, parent, s.Time)
	return s
}

// UpdateInstanceVerdict is UpdateVerdict for a MIG instance.
func (a *Assessor) UpdateInstanceVerdict(s *device.Snapshot, history *History, parent *device.Snapshot, now time.Time) {
	s.Fault = parent.Fault
	s.Availability = parent.Availability
	s.FailedReads = parent.FailedReads
	s.RejectedReadings = history.rejectedReadings
	a.score(s, history, now)
	if s.Fault.Reason != device.ReasonNone {
		s.Message = parent.Message
	}
}
