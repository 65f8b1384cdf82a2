package health

import (
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass"
)

// Snapshots and stored states share a record's slices, so a change always makes a new slice.

// These limit the size of a record.
const maxFailures, maxPassedTests = 10, 5

// hardwareFailures are the reasons that count toward [device.ReasonRecurring] when their state is failed. The fabric's
// reasons are left out, because their cause is usually Fabric Manager or a switch. So is silence, because one
// hung GPU or a hung driver can silence all the others.
var hardwareFailures = []device.Reason{
	device.ReasonDeviceError, device.ReasonRepeatedErrors, device.ReasonResetRequired, device.ReasonRebootRequired,
	device.ReasonRowRemapFailed, device.ReasonMemoryWorn, device.ReasonLost, device.ReasonVanished, device.ReasonTestFailed,
}

// updateRecord notes the device's current verdict in its record.
func (a *Assessor) updateRecord(s *device.Snapshot, history *History, fault device.Fault, now time.Time) {
	state := &history.state
	wasReset := history.wasReset
	history.wasReset = false
	if s.Kind != device.KindGPU {
		return
	}
	if fault.State >= device.StateDegraded && !state.Record.FaultSinceTest {
		state.Record.FaultSinceTest = true
		history.stateChanged = true
	}

	switch {
	case fault.State != device.StateFailed:
		// Without a reset, a fault that returns soon is the same failure.
		stayedAway := history.outage.Reason == device.ReasonNone && now.Sub(state.FailedAt) >= a.config.Limits.RecurringGap
		if !state.FailedAt.IsZero() && (wasReset || stayedAway) {
			state.FailedAt = time.Time{}
			history.stateChanged = true
		}
	case !state.FailedAt.IsZero():
		state.FailedAt = now
	case a.isNewHardwareFailure(fault, history):
		state.FailedAt = now
		a.addFailure(&state.Record, device.Failure{Time: now, Reason: fault.Reason, Code: history.causeCode(fault, now)})
		history.stateChanged = true
	}
}

func (a *Assessor) isNewHardwareFailure(fault device.Fault, history *History) bool {
	failures := history.state.Record.Failures
	alreadyCounted := fault.Replayed && len(failures) > 0 && !history.lastError.Time.After(failures[len(failures)-1].Time)
	// A configured class can let a program's own error fail the device.
	byProgram := a.classes.Lookup(fault.Code, true).Kind == errorclass.KindApplication
	return slices.Contains(hardwareFailures, fault.Reason) && !alreadyCounted && !byProgram
}

func (a *Assessor) addFailure(record *device.Record, failure device.Failure) {
	record.Failures = appendWithin(maxFailures, record.Failures, failure)
	limit := a.config.Limits.RecurringFailures
	if limit > 0 && len(a.countedFailures(record)) >= limit {
		record.Recurring = true
	}
}

// countedFailures returns the failures that count together with the latest one.
func (a *Assessor) countedFailures(record *device.Record) []device.Failure {
	return slices.DeleteFunc(slices.Clone(record.Failures), func(f device.Failure) bool {
		latest := record.Failures[len(record.Failures)-1]
		return f.Cleared || latest.Time.Sub(f.Time) > a.config.Limits.RecurringWithin
	})
}

// recurringDetail describes the failures of a device that is recurring.
func (a *Assessor) recurringDetail(record *device.Record) string {
	failures := a.countedFailures(record)
	if len(failures) == 0 {
		return ""
	}
	latest := failures[len(failures)-1]
	cause := latest.Reason.String()
	if latest.Code != "" {
		cause = errorName(latest.Code)
	}
	return fmt.Sprintf("%d since %s, most recently %s", len(failures), failures[0].Time.Format(time.DateOnly), cause)
}

// appendWithin returns a new slice that ends with the element, and has at most limit elements.
func appendWithin[Element any](limit int, elements []Element, element Element) []Element {
	return append(slices.Clone(elements[max(0, len(elements)+1-limit):]), element)
}

// RecordTest adds the result of a test. A pass ends the verdict of a failed test of the same or a lower level.
func (h *History) RecordTest(result device.TestResult) {
	record := &h.state.Record
	failed := record.FailedTest
	h.stateChanged = true
	if !result.Passed {
		// A quick test that fails must not replace a full one, or a quick pass would then end both.
		if failed == nil || result.Level >= failed.Level {
			record.FailedTest = &result
		}
		return
	}

	record.PassedTests = appendWithin(maxPassedTests, record.PassedTests, result)
	record.FaultSinceTest = false
	if failed != nil && result.Level >= failed.Level {
		record.FailedTest = nil
		h.recoveryCause = causeTestPassed
		h.wasReset = true
	}
}

// ClearAfterTest is [History.Clear] for what a test can disprove. The device must still have its links and lanes. Its
// earlier failures still count, because a device that fails once a day passes most tests.
func (h *History) ClearAfterTest() {
	h.Reset()
	h.recoveryCause = causeTestPassed
	h.state.Record.Recurring = false
}

// clearedRecord returns what is left of a record when an operator accepts the device. Failures
// that have not yet made it recurring still count, or a device that is cleared every day never would be.
func clearedRecord(record device.Record) device.Record {
	if record.Recurring {
		record.Failures = slices.Clone(record.Failures)
		for i := range record.Failures {
			record.Failures[i].Cleared = true
		}
	}
	// The device may now rightly be slower, as with a lower power limit.
	if record.FailedTest != nil {
		record.PassedTests = withoutSpeeds(record.PassedTests)
	}
	record.Recurring = false
	record.FailedTest = nil
	return record
}

func withoutSpeeds(results []device.TestResult) []device.TestResult {
	results = slices.Clone(results)
	for i := range results {
		results[i].Speeds = device.Speeds{}
	}
	return results
}
