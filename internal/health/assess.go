// Package health computes the verdict and the score of each device. They depend only on an observation
// and the device's history: nothing here reads a clock or a file.
package health

import (
	"slices"
	"strconv"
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

// NewAssessor returns an assessor for a host that booted at the given time. formulas holds the formula of each backend.
func NewAssessor(config Config, formulas map[device.Backend]Formula, booted time.Time) *Assessor {
	return &Assessor{config: config, formulas: formulas, classes: errorclass.NewTable(config.ErrorClasses), booted: booted}
}

// Assess adds an observation to the history and returns its snapshot. It takes ownership of the observation's readings.
func (a *Assessor) Assess(observation *Observation, history *History) device.Snapshot {
	s := a.newSnapshot(observation, history)
	if history.driverErrorsSince.IsZero() {
		history.driverErrorsSince = s.Time
	}
	// The collector keeps this count, so it is reported even while the device is unreadable, as after Xid 79.
	if observation.ReportsErrors {
		s.Readings = append(s.Readings, device.Reading{Sensor: device.DriverErrors, Value: float64(history.driverErrors), Since: history.driverErrorsSince})
	}
	addDerivedValues(&s)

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
		history.failedReads = 0
		history.latchEarlierMemoryErrors(&s)
		history.updateState(s.Readings)
		history.dropReadRequest(s.Readings)
		a.testConditions(&s, history)
		a.recordCounterIncreases(&s, history)
		history.confirmReplays(s.Readings)
		if s.Kind == device.KindGPU {
			history.latchErrorsUnderLoad(&s)
		}
	} else {
		history.recordFailedRead(history.outage.Reason)
	}
	history.state.markLatchesRead()
	a.UpdateVerdict(&s, history, s.Time)
	if a.config.Baselines.Enabled && s.Kind == device.KindGPU {
		history.anomalies.observe(&a.config.Baselines, &s, &history.findings)
	}
	return s
}

func (a *Assessor) newSnapshot(observation *Observation, history *History) device.Snapshot {
	s := device.Snapshot{
		Identity: observation.Identity,
		Time:     observation.Time,
		Readings: history.validateReadings(observation.Readings, wholeDevice, observation.Time, a.booted),
		Links:    observation.Links,
		Tenants:  observation.Tenants,
	}
	history.rejectedReadings += observation.Rejected
	for i, link := range s.Links {
		s.Links[i].Readings = history.validateReadings(link.Readings, link.Number, s.Time, a.booted)
	}
	return s
}

// UpdateVerdict sets a snapshot's verdict and score from its readings and the history.
// It can be called again when the history changes between reads.
func (a *Assessor) UpdateVerdict(s *device.Snapshot, history *History, now time.Time) {
	fault, detail := history.verdict(now)
	a.updateRecord(s, history, fault, now)
	switch outage := history.outage.Reason; {
	case outage == device.ReasonNone:
		s.Availability = device.AvailabilityOnline
		if fault.Reason == device.ReasonNone && !hasSensors(s.Readings) && s.Kind != device.KindSwitch {
			fault = faultOf(device.ReasonNoSensors)
		}
	case verdicts[outage].state != device.StateUnknown || history.state.Offline != device.ReasonNone:
		s.Availability = device.AvailabilityOffline
	default:
		s.Availability = device.AvailabilityUnknown
	}
	fault.Since = history.fault.Since
	if fault != history.fault || fault.Since.IsZero() {
		fault.Since = now
	}
	history.fault = fault
	s.Fault = fault
	s.Fault.Code = history.causeCode(fault, now)
	s.Record = history.state.Record
	s.LastError = history.lastError
	s.LastXid = history.lastXid
	if s.LastXid == 0 && s.Fault.Code != "" {
		// An Xid from before the collector started counts only while it causes the verdict.
		s.LastXid, _ = strconv.Atoi(s.Fault.Code)
	}
	s.FailedReads = history.failedReads
	s.RejectedReadings = history.rejectedReadings
	a.score(s, history, now)
	if fault.Reason != device.ReasonNone {
		s.Message = a.faultMessage(s, detail, history.outage.Silence)
	}
}

// score sets the score and the status of a snapshot that already has its verdict, and a message that explains the score.
func (a *Assessor) score(s *device.Snapshot, history *History, now time.Time) {
	result := a.formulas[s.Backend].apply(&ScoreInput{Readings: s.Readings, recent: history.recentErrors(now)})
	s.Score = 0
	s.Factors = nil
	s.Status = device.StatusUnknown
	switch {
	case s.Availability == device.AvailabilityOffline:
		s.Status = device.StatusOffline
	case len(result.factors) > 0 && s.Fault.State != device.StateUnknown:
		s.Score = min(result.score, scoreCaps[s.Fault.State])
		s.Factors = result.factors
		s.Status = a.config.Thresholds.status(s.Score)
	}
	s.Message = scoreMessage(s, result.causes)
}

// addDerivedValues computes the memory utilization, the throttled flag and the error count from the readings.
func addDerivedValues(s *device.Snapshot) {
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

// hasSensors ignores the count of driver errors, which comes from the collector and not from the device.
func hasSensors(readings device.Readings) bool {
	return slices.ContainsFunc(readings, func(r device.Reading) bool { return r.Sensor != device.DriverErrors })
}
