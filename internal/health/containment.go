package health

import (
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// One uncorrectable memory error is reported several times: as Xid 48, by the GPU's counters, and as Xid 94
// if the GPU contained it. A contained error ends one program, and the GPU runs the others until its next reset.

const (
	containedClass     = "contained_memory_error"
	uncorrectableClass = "uncorrectable_memory_error"
	// sameErrorWithin is the longest time between two reports of one memory error.
	sameErrorWithin = 10 * time.Second
	// ContainmentWait is how long the verdict of a memory error waits for a report that the error was contained.
	ContainmentWait = 40 * time.Millisecond
)

// mayBeContained reports whether an error is a memory error whose report does not say whether it was contained.
func mayBeContained(err *device.Error) bool {
	return err.Class == uncorrectableClass && (err.Code == "48" || err.Code == uncorrectedCounterCode)
}

// containedSince reports whether the driver has reported a contained error at about that time or later.
func (h *History) containedSince(since time.Time) bool {
	return !h.containedAt.IsZero() && h.containedAt.After(since.Add(-sameErrorWithin))
}

// recordContained lowers the verdicts of the earlier reports of the same error.
func (h *History) recordContained(at time.Time) {
	h.containedAt = at
	for _, latches := range [][]Latch{h.state.Latches, h.unconfirmedReplays} {
		for i := range latches {
			if l := &latches[i]; at.Sub(l.containableAt).Abs() <= sameErrorWithin {
				l.Fault.State = device.StatePredictedFailure
				l.containableAt = time.Time{}
				l.awaitsContainment = false
				h.stateChanged = true
			}
		}
	}
}

// canContainErrors is true for the GPUs that remap memory rows: the A100 and later.
func (state *PersistentState) canContainErrors() bool {
	_, remapsRows := state.ResetIndicators[device.RowRemapPending]
	return remapsRows
}

// showsContainment reports whether a read shows a repair that waits for a reset, while the driver asks for no immediate one.
func showsContainment(readings device.Readings) bool {
	pending, _ := readings.Value(device.RowRemapPending)
	action, known := readings.Value(device.RecoveryAction)
	return pending > 0 && known && verdicts[recoveryActions[action]].state != device.StateFailed
}

// AwaitsContainment reports whether the verdict of an error is waiting. The caller must then
// call [History.EndContainmentWait] after [ContainmentWait].
func (h *History) AwaitsContainment() bool {
	return slices.ContainsFunc(h.state.Latches, func(l Latch) bool { return l.awaitsContainment })
}

// EndContainmentWait lets the waiting errors set the verdict.
func (h *History) EndContainmentWait() {
	for i := range h.state.Latches {
		h.state.Latches[i].awaitsContainment = false
	}
}

// AffectsVerdict reports whether an error sets a verdict, or may lower the verdict of another error.
func (o *CountedError) AffectsVerdict() bool {
	return o.State != device.StateOK || o.Class == containedClass || o.RecoveryAction != nil
}
