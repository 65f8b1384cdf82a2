package health

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass"
)

const (
	// errorWindow is the period over which errors are counted. The counts are kept in buckets of bucketDuration.
	errorWindow    = 10 * time.Minute
	bucketDuration = 5 * time.Second

	// correctedErrorLimit is the number of corrected errors in errorWindow from which a failure is predicted.
	correctedErrorLimit = 100
	// Above these numbers of uncorrected errors in errorWindow, a device is degraded or failed.
	degradedAboveUncorrected, failedAboveUncorrected = 5, 10
)

// errorCounts holds the errors of one bucket, or the sum of several buckets.
type errorCounts struct {
	start                               time.Time
	corrected, uncorrected, application int
}

// CountedError is an error and the number of times that it occurred.
type CountedError struct {
	device.Error
	Count int
	// Fatal and Injected come from the kernel log. An injected error is a test.
	Fatal, Injected bool
	// Ended is true for a replayed error whose device has been reset since. It sets no verdict.
	Ended bool
	// RecoveryAction, if not nil, is the action that the kernel log says the driver now requests, as NVML's code.
	RecoveryAction *float64
	// contained is true if the read that found a memory error shows that the GPU contained it.
	contained bool
}

// Findings holds the errors and anomalies that were detected in reads.
type Findings struct {
	Errors    []CountedError
	Anomalies []device.Anomaly
}

// TakeFindings returns the findings since the last call.
func (h *History) TakeFindings() Findings {
	findings := h.findings
	h.findings = Findings{}
	return findings
}

// RecordError fills in an error's class, and adds the error to its device's history. The history may be nil.
func (a *Assessor) RecordError(o *CountedError, history *History) {
	class := a.classes.Lookup(o.Code, o.Fatal)
	o.Class = class.Name
	o.Meaning = class.Meaning
	o.State = class.State
	o.Action = class.Action
	o.Notice = class.Kind == errorclass.KindInformational && class.State == device.StateOK && class.Name != "unknown"
	if o.Injected {
		o.Meaning += " (injected as a test)"
		o.State = device.StateOK
		o.Action = device.ActionNone
		o.Notice = true
	}
	if o.RecoveryAction != nil {
		requested := faultOf(requestedBy(*o.RecoveryAction))
		o.State = requested.State
		o.Action = requested.Action
		if history != nil {
			history.recordRequest(o)
		}
	}
	if xid, err := strconv.Atoi(o.Code); err == nil && history != nil && !o.Replayed && !o.Injected {
		history.lastXid = xid
	}
	if history == nil || o.Notice || o.Ended {
		return
	}
	var latch Latch
	switch {
	case o.Class == containedClass:
		history.recordContained(o.Time)
	case !mayBeContained(&o.Error):
	case o.contained || history.containedSince(o.Time):
		o.State = device.StatePredictedFailure
	default:
		latch.containableAt = o.Time
		latch.awaitsContainment = !o.Replayed && o.Source != device.SourceCounter && history.state.canContainErrors()
	}
	history.lastError = o.Error
	latch.Fault = device.Fault{State: o.State, Reason: cmp.Or(class.Reason, device.ReasonDeviceError), Action: class.Action, Code: o.Code, Replayed: o.Replayed}
	if class.Clears == errorclass.ClearingQuiet {
		latch.Until = o.Time.Add(errorWindow)
	}
	if o.Replayed {
		history.recordReplay(latch, class)
		return
	}
	if o.Source != device.SourceCounter {
		history.driverErrors += uint64(o.Count)
	}
	latch.newSinceLastRead = true
	if class.Clears != errorclass.ClearingAtOnce {
		history.latch(latch)
	}
	// amdgpu reports a corrected error both in the kernel log and in a counter. It must be counted only once.
	if hasCorrectedCounter := history.lastErrorCounters[0] != nil; !hasCorrectedCounter || o.Code != "amd_ras_correctable" {
		history.countError(o, class.Kind)
	}
}

func (h *History) latch(latch Latch) {
	latches := h.state.Latches
	switch i := slices.IndexFunc(latches, latch.hasSameCause); {
	case i < 0:
		h.state.Latches = append(h.state.Latches, latch)
		h.stateChanged = true
	case !latch.Fault.Replayed:
		// The earlier error stays uncontained, whatever is reported about this one.
		latch.containableAt = latches[i].containableAt
		latch.awaitsContainment = latches[i].awaitsContainment
		h.stateChanged = h.stateChanged || latches[i] != latch
		latches[i] = latch
	}
}

func (l Latch) hasSameCause(other Latch) bool {
	return l.Fault.Code == other.Fault.Code && l.Fault.State == other.Fault.State
}

// countError adds an error to the current bucket, and latches a failure if there are too many uncorrected errors.
func (h *History) countError(o *CountedError, kind errorclass.Kind) {
	if kind == errorclass.KindInformational {
		return
	}
	if len(h.recent) == 0 || o.Time.Sub(h.recent[len(h.recent)-1].start) >= bucketDuration {
		h.recent = append(h.recent, errorCounts{start: o.Time})
	}
	last := &h.recent[len(h.recent)-1]
	switch kind {
	case errorclass.KindCorrected:
		last.corrected += o.Count
		h.correctedSinceRead = true
	case errorclass.KindUncorrected:
		last.uncorrected += o.Count
	default:
		last.application += o.Count
	}
	if h.recentErrors(o.Time).uncorrected > failedAboveUncorrected {
		h.latch(Latch{Fault: device.Fault{State: device.StateFailed, Reason: device.ReasonRepeatedErrors, Action: device.ActionResetDevice}})
	}
}

func (h *History) recentErrors(now time.Time) (sum errorCounts) {
	h.recent = slices.DeleteFunc(h.recent, func(bucket errorCounts) bool { return now.Sub(bucket.start) >= errorWindow })
	for _, bucket := range h.recent {
		sum.corrected += bucket.corrected
		sum.uncorrected += bucket.uncorrected
		sum.application += bucket.application
	}
	return sum
}

// errorVerdict returns the most severe fault that the device's errors cause.
// Among equally severe faults, it prefers a new error to a replayed error, and then the earliest.
func (h *History) errorVerdict(now time.Time) device.Fault {
	fault := faultOf(device.ReasonNone)
	if recent := h.recentErrors(now); recent.uncorrected > degradedAboveUncorrected {
		fault = faultOf(device.ReasonRepeatedErrors)
	} else if recent.corrected >= correctedErrorLimit {
		fault = faultOf(device.ReasonCorrectedErrors)
	}
	h.state.Latches = slices.DeleteFunc(h.state.Latches, func(l Latch) bool { return !l.Until.IsZero() && !now.Before(l.Until) })
	for _, l := range h.latchesInForce() {
		if l.awaitsContainment {
			continue
		}
		if moreSevere(l.Fault, fault) || (fault.Replayed && !l.Fault.Replayed && !moreSevere(fault, l.Fault)) {
			fault = l.Fault
		}
	}
	return fault
}
