package health

import (
	"maps"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// PersistentState is the part of a history that is stored, so that it survives a restart of the collector.
type PersistentState struct {
	Latches []Latch `json:"latches,omitempty"`
	// Offline is an outage that counts as a failure. A milder outage does not replace it, and only a successful read ends it.
	Offline device.Reason `json:"offline,omitempty"`
	// ResetIndicators holds the last readings of the sensors whose decrease shows a reset.
	ResetIndicators map[device.Sensor]float64 `json:"marks,omitempty"`
	// LinksUp and Width are the numbers of NVLinks and PCIe lanes that the device should have.
	LinksUp float64 `json:"links_up,omitempty"`
	Width   float64 `json:"width,omitempty"`
	// Of the links that are down, LinksDisabled were disabled by a change of MIG mode and LinksLost have failed.
	LinksDisabled float64 `json:"links_off,omitempty"`
	LinksLost     float64 `json:"links_lost,omitempty"`
	MIG           bool    `json:"mig,omitempty"`
	// Accepted is true if an operator has accepted that the device may have fewer lanes or links, or a lower rate, than its siblings.
	Accepted bool `json:"own_slot,omitempty"`

	Port PortState `json:"port,omitzero"`

	Record device.Record `json:"record,omitzero"`
	// FailedAt is when the record's latest failure was last seen. It is zero once the next failure counts as another one.
	FailedAt time.Time `json:"failed_at,omitzero"`
}

// Latch is a verdict that an error caused, and that stays after the error.
type Latch struct {
	Fault device.Fault `json:"fault"`
	// Until is when the latch expires. A reset ends any latch.
	Until time.Time `json:"until,omitzero"`
	// LoadNeeded, if not zero, is how much longer the device must be under load without the fault for the latch to end.
	LoadNeeded time.Duration `json:"load_needed,omitempty"`
	// newSinceLastRead is true from the error until the end of the next read. If that read
	// detects a reset, the error may have come after the reset, so the latch stays.
	newSinceLastRead bool
	// containableAt is the time of a memory error that may still turn out to be contained. Until
	// that is likely to be known, awaitsContainment keeps the latch out of the verdict.
	containableAt     time.Time
	awaitsContainment bool
	// confirmedByCount is true for a replayed error that the count of uncorrected errors can confirm.
	confirmedByCount bool
}

// Failed reports whether the state contains a failure.
func (state *PersistentState) Failed() bool {
	return state.Offline != device.ReasonNone || slices.ContainsFunc(state.Latches, func(l Latch) bool { return l.Fault.State == device.StateFailed })
}

// AfterReboot returns the part of the state that is still valid after a reboot: the record, and what the device has had and so should have again.
func (state *PersistentState) AfterReboot() PersistentState {
	after := PersistentState{
		LinksUp: state.LinksUp, LinksDisabled: state.LinksDisabled, Width: state.Width, MIG: state.MIG, Accepted: state.Accepted,
		Port: PortState{WasActive: state.Port.WasActive, Rate: state.Port.Rate}, Record: state.Record,
	}
	// The verdict of a failed test outlasts the reboot, and is not another failure.
	if state.Record.FailedTest != nil {
		after.FailedAt = state.FailedAt
	}
	return after
}

// ForgetSlot is for a device that has moved to another slot, where it may rightly have fewer lanes and links, and other speeds.
func (state *PersistentState) ForgetSlot() {
	state.LinksUp, state.LinksDisabled, state.LinksLost, state.Width = 0, 0, 0, 0
	state.Accepted = false
	state.Record.PassedTests = withoutSpeeds(state.Record.PassedTests)
}

// resetIndicators are the sensors whose values decrease only when the device is reset.
var resetIndicators = []device.Sensor{
	device.Energy, device.CorrectedErrors, device.UncorrectedErrors, device.RecoveryAction, device.RowRemapPending, device.PageRetirementPending,
}

// Restore returns a history that continues from a stored state.
func Restore(state PersistentState) History {
	return History{state: state.clone(), nvlinks: nvlinkTracker{previouslyLost: [2]float64{state.LinksLost, state.LinksLost}}}
}

func (state *PersistentState) clone() PersistentState {
	clone := *state
	clone.Latches = slices.Clone(state.Latches)
	clone.ResetIndicators = maps.Clone(state.ResetIndicators)
	return clone
}

// TakeChangedState returns the persistent state if it has changed since the last call.
func (h *History) TakeChangedState() (PersistentState, bool) {
	if !h.stateChanged {
		return PersistentState{}, false
	}
	h.stateChanged = false
	return h.state.clone(), true
}

// updateState updates the persistent state from a successful read, and ends the latches if the read shows a reset.
func (h *History) updateState(readings device.Readings) {
	state := &h.state
	// A device that was disconnected from the bus, or failed every read, must have been reset if it responds again.
	returned := state.Offline != device.ReasonNone && state.Offline != device.ReasonSilent
	reset := state.Offline == device.ReasonResetRequired
	h.stateChanged = h.stateChanged || state.Offline != device.ReasonNone
	state.Offline = device.ReasonNone

	for _, sensor := range resetIndicators {
		value, ok := readings.Value(sensor)
		previous, hasPrevious := state.ResetIndicators[sensor]
		if !ok || (hasPrevious && value == previous) {
			continue
		}
		if sensor == device.RecoveryAction {
			requested := verdicts[recoveryActions[previous]].action
			reset = reset || (value == 0 && (requested == device.ActionResetDevice || requested == device.ActionRebootNode))
		} else {
			reset = reset || value < previous
		}
		if state.ResetIndicators == nil {
			state.ResetIndicators = map[device.Sensor]float64{}
		}
		// Energy increases with every read, and an older value still detects a reset,
		// so a change of energy alone does not require storing the state.
		h.stateChanged = h.stateChanged || sensor != device.Energy
		state.ResetIndicators[sensor] = value
	}
	if reset || returned {
		// Reads that only come and go are one failure.
		h.wasReset = reset || len(state.Latches) > 0
		h.recoveryCause = causeReset
		state.Latches = slices.DeleteFunc(state.Latches, func(l Latch) bool { return !l.newSinceLastRead })
		h.recent = nil
		h.lastXid = 0
		h.stateChanged = true
	}

	h.countLinks(readings)
	if width, _ := readings.Value(device.PCIeWidth); width > state.Width {
		state.Width = width
		h.stateChanged = true
	}
}

func (state *PersistentState) markLatchesRead() {
	for i := range state.Latches {
		state.Latches[i].newSinceLastRead = false
	}
}

// ExpectReset records that a reset is about to be attempted. If a later read shows a reset, all errors so far came before it.
func (h *History) ExpectReset() { h.state.markLatchesRead() }

// Reset records that the device has been reset, which ends the faults that its errors caused.
func (h *History) Reset() {
	h.recoveryCause = causeReset
	h.wasReset = true
	h.state.Latches = nil
	h.recent = nil
	h.lastXid = 0
	h.unconfirmedReplays = nil
	h.stateChanged = true
}

// Clear records that an operator accepts the device as healthy in its current state.
// A fault that the readings still show is detected again.
func (h *History) Clear() {
	h.Reset()
	h.recoveryCause = causeCleared
	h.state = PersistentState{
		ResetIndicators: h.state.ResetIndicators, MIG: h.state.MIG, Accepted: true, Record: clearedRecord(h.state.Record), FailedAt: h.state.FailedAt,
	}
	h.port = portTracker{}
	clear(h.streaks)
}

// MarkChanged makes the next TakeChangedState return the state. Call it when other data that is stored with the state has changed.
func (h *History) MarkChanged() { h.stateChanged = true }
