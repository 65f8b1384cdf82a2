// Package health judges devices. A snapshot is a function of an observation and
// the device's history: nothing here reads a clock or a file.
package health

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass"
)

// Assessor turns observations into snapshots.
type Assessor struct {
	config   Config
	formulas map[device.Backend]Formula
	classes  *errorclass.Table
	booted   time.Time
}

// NewAssessor returns an assessor for a host that booted at the given time. formulas has each backend's.
func NewAssessor(config Config, formulas map[device.Backend]Formula, booted time.Time) *Assessor {
	return &Assessor{config: config, formulas: formulas, classes: errorclass.NewTable(config.ErrorClasses), booted: booted}
}

// Assess takes over the observation's readings, and adds it to the history.
func (a *Assessor) Assess(observation *Observation, history *History) device.Snapshot {
	s := a.vetted(observation, history)
	if history.countedFrom.IsZero() {
		history.countedFrom = s.Time
	}
	// The count is ours, so it is current even when the device is not, as after the error that took it off the bus.
	if observation.ReportsErrors {
		s.Readings = append(s.Readings, device.Reading{Sensor: device.DriverErrors, Value: float64(history.announced), Since: history.countedFrom})
	}
	derive(&s)

	if history.outage.Reason != device.ReasonNone && observation.Outage.Reason == device.ReasonNone {
		history.recoveryCause = causeReadable
	} else {
		history.recoveryCause = ""
	}
	history.outage = observation.Outage
	if history.outage.Reason == device.ReasonUnresponsive && history.outage.Silence >= a.config.SilentAfter {
		history.outage.Reason = device.ReasonSilent
	}
	if history.outage.Reason == device.ReasonNone {
		history.answered(&s)
		a.noteRises(&s, history)
		history.confirmReplays(s.Readings)
	} else {
		history.unanswered(history.outage.Reason)
	}
	history.memory.age()
	a.Judge(&s, history, s.Time)
	if a.config.Baselines.Enabled && s.Kind == device.KindGPU {
		history.norms.observe(&a.config.Baselines, &s, &history.found)
	}
	return s
}

func (a *Assessor) vetted(observation *Observation, history *History) device.Snapshot {
	s := device.Snapshot{
		Identity: observation.Identity,
		Time:     observation.Time,
		Readings: history.vet(observation.Readings, wholeDevice, observation.Time, a.booted),
		Links:    observation.Links,
		Tenants:  observation.Tenants,
	}
	history.rejected += observation.Rejected
	for i, link := range s.Links {
		s.Links[i].Readings = history.vet(link.Readings, link.Number, s.Time, a.booted)
	}
	return s
}

// Judge gives a snapshot the verdict and the score that follow from its readings
// and the history. It can be done again when the history changes between reads.
func (a *Assessor) Judge(s *device.Snapshot, history *History, now time.Time) {
	fault := history.verdict(now)
	switch outage := history.outage.Reason; {
	case outage == device.ReasonNone:
		s.Availability = device.AvailabilityOnline
		if fault.Reason == device.ReasonNone && !hasSensors(s.Readings) {
			fault = faultOf(device.ReasonNoSensors)
		}
	case verdicts[outage].state != device.StateUnknown || history.memory.Offline != device.ReasonNone:
		s.Availability = device.AvailabilityOffline
	default:
		s.Availability = device.AvailabilityUnknown
	}
	if fault.Since = history.fault.Since; fault != history.fault || fault.Since.IsZero() {
		fault.Since = now
	}
	history.fault = fault
	s.Fault, s.LastError, s.FailedReads, s.RejectedReadings = fault, history.lastError, history.failedReads, history.rejected
	a.score(s, history, now)
}

// score gives a snapshot that has its verdict the score, the status and the message.
func (a *Assessor) score(s *device.Snapshot, history *History, now time.Time) {
	scored := a.formulas[s.Backend].apply(&Evidence{Readings: s.Readings, recent: history.recentErrors(now)})
	s.Score, s.Factors, s.Status = 0, nil, device.StatusUnknown
	switch {
	case s.Availability == device.AvailabilityOffline:
		s.Status = device.StatusOffline
	case len(scored.factors) > 0:
		s.Score, s.Factors = min(scored.score, scoreCaps[s.Fault.State]), scored.factors
		s.Status = a.config.Thresholds.status(s.Score)
	}
	s.Message = a.message(s, history.outage, scored.causes)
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
		case device.CorrectedErrors, device.UncorrectedErrors, device.DriverErrors, device.Restarts:
			s.ErrorCount += uint64(r.Value)
		default:
		}
	}
}

// hasSensors passes over the count of driver errors, which is ours and not the device's.
func hasSensors(readings device.Readings) bool {
	return slices.ContainsFunc(readings, func(r device.Reading) bool { return r.Sensor != device.DriverErrors })
}

func (a *Assessor) message(s *device.Snapshot, outage Outage, causes []string) string {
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
	if code := s.Fault.Code; code != "" {
		if s.Fault.Reason == device.ReasonDeviceError {
			text = ErrorText(code, a.classes.Lookup(code, false).Meaning)
		} else {
			text += ": " + ErrorText(code, a.classes.Lookup(code, false).Meaning)
		}
		outage.Detail = ""
	}
	if lasted >= time.Second {
		text += " for " + lasted.Round(time.Second).String()
	}
	if temperature, ok := s.Readings.Value(device.Temperature); ok && s.Fault.Reason == device.ReasonOverheating {
		text += CauseWith(": the core is at ", " C")(temperature)
	}
	if outage.Detail != "" {
		text += ": " + outage.Detail
	}
	return text
}

// ErrorText names an error and gives its meaning, as in "Xid 48 (uncorrectable memory error)".
func ErrorText(code, meaning string) string {
	name := "Error " + code
	if _, err := strconv.Atoi(code); err == nil {
		name = "Xid " + code
	} else if number, ok := strings.CutPrefix(code, "sxid_"); ok {
		name = "SXid " + number
	}
	return name + " (" + meaning + ")"
}
