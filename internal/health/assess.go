// Package health judges devices. A snapshot is a function of an observation and
// the device's history: nothing here reads a clock or a file.
package health

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// Assessor turns observations into snapshots.
type Assessor struct {
	config   Config
	formulas map[device.Backend]formula
	booted   time.Time
}

// NewAssessor returns an assessor for a host that booted at the given time.
func NewAssessor(config Config, booted time.Time) *Assessor {
	return &Assessor{config: config, formulas: formulas(&config), booted: booted}
}

// Assess takes over the observation's readings, and adds it to the history.
func (a *Assessor) Assess(observation *backend.Observation, history *History) device.Snapshot {
	s := device.Snapshot{
		Identity:  observation.Identity,
		Time:      observation.Time,
		Readings:  history.vet(observation.Readings, wholeDevice, observation.Time, a.booted),
		Links:     observation.Links,
		LastError: history.LastError,
	}
	for i, link := range s.Links {
		s.Links[i].Readings = history.vet(link.Readings, link.Number, s.Time, a.booted)
	}
	derive(&s)

	var reason device.Reason
	outage := observation.Outage
	if outage.Reason == device.ReasonUnresponsive && outage.Silence >= a.config.SilentAfter {
		outage.Reason = device.ReasonSilent
	}
	if outage.Reason == device.ReasonNone {
		s.Availability = device.AvailabilityOnline
		if reason = history.answered(&s); reason == device.ReasonNone && !hasSensors(s.Readings) {
			reason = device.ReasonNoSensors
		}
	} else {
		reason = history.unanswered(outage.Reason)
		if verdicts[outage.Reason].state != device.StateUnknown || history.offline != device.ReasonNone {
			s.Availability = device.AvailabilityOffline
		}
	}
	if verdict := verdicts[reason]; history.fault.Reason != reason || history.fault.Since.IsZero() {
		history.fault = device.Fault{State: verdict.state, Reason: reason, Action: verdict.action, Since: s.Time}
	}
	s.Fault, s.FailedReads, s.RejectedReadings = history.fault, history.failedReads, history.rejected

	scored := a.formulas[s.Backend].apply(s.Readings)
	switch {
	case s.Availability == device.AvailabilityOffline:
		s.Status = device.StatusOffline
	case len(scored.factors) > 0:
		s.Score, s.Factors = min(scored.score, scoreCaps[s.Fault.State]), scored.factors
		s.Status = a.config.Thresholds.status(s.Score)
	}
	s.Message = message(&s, outage, scored.causes)
	return s
}

// derive adds what follows from the readings.
func derive(s *device.Snapshot) {
	used, hasUsed := s.Readings.Value(device.MemoryUsed)
	if total, ok := s.Readings.Value(device.MemoryTotal); ok && hasUsed {
		s.Readings.Add(device.MemoryUtilization, used/total)
	}
	for _, r := range s.Readings {
		switch r.Sensor {
		case device.ThermalThrottling, device.PowerThrottling, device.HardwareSlowdown:
			s.Throttled = s.Throttled || r.Value > 0
		case device.CorrectedErrors, device.UncorrectedErrors, device.DriverErrors:
			s.ErrorCount += uint64(r.Value)
		default:
		}
	}
}

// hasSensors passes over the count of driver errors, which is ours and not the device's.
func hasSensors(readings device.Readings) bool {
	return slices.ContainsFunc(readings, func(r device.Reading) bool { return r.Sensor != device.DriverErrors })
}

func message(s *device.Snapshot, outage backend.Outage, causes []string) string {
	switch {
	case s.Fault.Reason != device.ReasonNone:
	case s.Status == device.StatusUnknown:
		return "No reading that the score is made of"
	case len(causes) > 0:
		return "No fault; the score is lowered by " + strings.Join(causes, ", ")
	default:
		return "No fault"
	}
	text, lasted := verdicts[s.Fault.Reason].words, s.Time.Sub(s.Fault.Since)
	if s.Fault.Reason == device.ReasonUnresponsive || s.Fault.Reason == device.ReasonSilent {
		lasted = max(lasted, outage.Silence)
	}
	if lasted >= time.Second {
		text += " for " + lasted.Round(time.Second).String()
	}
	if temperature, ok := s.Readings.Value(device.Temperature); ok && s.Fault.Reason == device.ReasonOverheating {
		text += worded(": the core is at ", " C")(temperature)
	}
	if outage.Detail != "" {
		text += ": " + outage.Detail
	}
	return text
}

func worded(before, after string) func(float64) string {
	return func(measure float64) string { return before + strconv.FormatFloat(measure, 'f', 0, 64) + after }
}
