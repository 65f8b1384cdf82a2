package health

import (
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// An idle GPU moves no data, so it has no errors however faulty it is. Errors
// that came under load therefore latch their verdict until the GPU has worked without them.

// isUnderLoad uses the power of a GPU that reports no utilization, as in MIG mode.
func isUnderLoad(readings device.Readings) bool {
	if utilization, ok := readings.Value(device.ComputeUtilization); ok {
		return utilization >= underLoadUtilization
	}
	power, _ := readings.Value(device.PowerDraw)
	limit, ok := readings.Value(device.PowerLimit)
	return ok && power >= underLoadUtilization*limit
}

// latchErrorsUnderLoad is called after a GPU's read has been tested.
func (h *History) latchErrorsUnderLoad(s *device.Snapshot) {
	previous, newErrors := h.underLoadAt, h.correctedSinceRead
	h.underLoadAt, h.correctedSinceRead = time.Time{}, false
	var worked time.Duration
	if isUnderLoad(s.Readings) {
		h.underLoadAt = s.Time
		if !previous.IsZero() {
			worked = s.Time.Sub(previous)
		}
	} else if previous.IsZero() {
		return
	}
	h.updateLoadLatch(device.ReasonCorrectedErrors, newErrors && h.recentErrors(s.Time).corrected >= correctedErrorLimit, errorWindow, worked)
	// Any two reads in a row that are under load end it.
	h.updateLoadLatch(device.ReasonLinkErrors, h.showsErrorRate(), time.Nanosecond, worked)
}

// showsErrorRate reports whether the latest read shows a condition that is a rate of errors.
func (h *History) showsErrorRate() bool {
	for i := range h.streaks {
		if conditions[i].toleratesGap && h.streaks[i].reads >= conditions[i].minReads && !h.streaks[i].missed {
			return true
		}
	}
	return false
}

// updateLoadLatch keeps a latch until the GPU has worked for the needed time without the fault.
func (h *History) updateLoadLatch(reason device.Reason, present bool, needed, worked time.Duration) {
	latches := h.state.Latches
	switch i := h.loadLatch(reason); {
	case i < 0 && present:
		h.state.Latches = append(h.state.Latches, Latch{Fault: faultOf(reason), LoadNeeded: needed})
		h.stateChanged = true
	case i < 0:
	case present:
		latches[i].LoadNeeded = needed
	case latches[i].LoadNeeded > worked:
		latches[i].LoadNeeded -= worked
	default:
		h.state.Latches = slices.Delete(latches, i, i+1)
		h.stateChanged = true
	}
}

// loadLatch returns the index of a reason's latch, or -1.
func (h *History) loadLatch(reason device.Reason) int {
	return slices.IndexFunc(h.state.Latches, func(l Latch) bool { return l.Fault.Reason == reason && l.LoadNeeded > 0 })
}

// idleDetail explains why an idle GPU still has a fault. It is empty if the reason is not one that came under load.
func (h *History) idleDetail(reason device.Reason) string {
	if h.loadLatch(reason) < 0 || !h.underLoadAt.IsZero() {
		return ""
	}
	return "the errors came under load, so idle time does not end this verdict"
}
