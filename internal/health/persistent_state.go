package health

import (
	"maps"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// PersistentState is the part of a history that holds until the host reboots, and so must
// outlive the collector.
type PersistentState struct {
	Latches []Latch `json:"latches,omitempty"`
	// Offline is a failure that no later outage can lessen: only an answer ends it.
	Offline device.Reason `json:"offline,omitempty"`
	// Marks holds the last readings of the sensors whose fall shows a reset.
	Marks map[device.Sensor]float64 `json:"marks,omitempty"`
	// LinksUp and Width are the most NVLinks and PCIe lanes that the device should have.
	LinksUp float64 `json:"links_up,omitempty"`
	Width   float64 `json:"width,omitempty"`
	// Of the links that are down, LinksOff went with a change of MIG mode and LinksLost did not.
	LinksOff  float64 `json:"links_off,omitempty"`
	LinksLost float64 `json:"links_lost,omitempty"`
	MIG       bool    `json:"mig,omitempty"`
	// OwnSlot is the operator's word that its link may be narrower than its siblings'.
	OwnSlot bool `json:"own_slot,omitempty"`
}

// Latch is a verdict that an error gave, and that outlasts it.
type Latch struct {
	Fault device.Fault `json:"fault"`
	// Until is when it ends by itself. If it is zero, only a reset ends it.
	Until time.Time `json:"until,omitzero"`
	// fresh is true from the error until the next read, which cannot tell whether a reset came before it.
	fresh bool
}

// Failed reports whether the memory holds a failure.
func (m *PersistentState) Failed() bool {
	return m.Offline != device.ReasonNone || slices.ContainsFunc(m.Latches, func(l Latch) bool { return l.Fault.State == device.StateFailed })
}

// resetMarks are the sensors that a reset sets back, and nothing else does.
var resetMarks = []device.Sensor{
	device.Energy, device.CorrectedErrors, device.UncorrectedErrors, device.RecoveryAction, device.RowRemapPending, device.PageRetirementPending,
}

// Restore returns a history that carries on from a memory.
func Restore(memory PersistentState) History {
	return History{memory: memory.clone(), links: linkWatch{lostBefore: [2]float64{memory.LinksLost, memory.LinksLost}}}
}

func (m *PersistentState) clone() PersistentState {
	clone := *m
	clone.Latches, clone.Marks = slices.Clone(m.Latches), maps.Clone(m.Marks)
	return clone
}

// TakeChangedState returns the memory if it has changed since it was last taken.
func (h *History) TakeChangedState() (PersistentState, bool) {
	if !h.changed {
		return PersistentState{}, false
	}
	h.changed = false
	return h.memory.clone(), true
}

// remember looks for evidence of a reset in a read that worked.
func (h *History) remember(readings device.Readings) {
	m := &h.memory
	// A device that was off the bus, or refused every read, has been reset if it answers.
	reset := m.Offline != device.ReasonNone && m.Offline != device.ReasonSilent
	h.changed = h.changed || m.Offline != device.ReasonNone
	m.Offline = device.ReasonNone

	for _, sensor := range resetMarks {
		value, ok := readings.Value(sensor)
		mark, marked := m.Marks[sensor]
		if !ok || (marked && value == mark) {
			continue
		}
		if sensor == device.RecoveryAction {
			reset = reset || (value == 0 && verdicts[recoveryActions[mark]].state == device.StateFailed)
		} else {
			reset = reset || value < mark
		}
		if m.Marks == nil {
			m.Marks = map[device.Sensor]float64{}
		}
		// Energy rises with every read. An older mark of it still shows a reset.
		m.Marks[sensor], h.changed = value, h.changed || sensor != device.Energy
	}
	if reset {
		h.recoveryCause = causeReset
		m.Latches, h.recent, h.changed = slices.DeleteFunc(m.Latches, func(l Latch) bool { return !l.fresh }), nil, true
	}

	h.countLinks(readings)
	if width, _ := readings.Value(device.PCIeWidth); width > m.Width {
		m.Width, h.changed = width, true
	}
}

func (m *PersistentState) age() {
	for i := range m.Latches {
		m.Latches[i].fresh = false
	}
}

// Reset takes evidence that the device has been reset, which ends what its errors had shown.
func (h *History) Reset() {
	h.recoveryCause = causeReset
	h.memory.Latches, h.recent, h.replays, h.changed = nil, nil, nil, true
}

// Clear is the operator's word that the device is sound as it is. What a read
// still shows comes back with the next.
func (h *History) Clear() {
	h.Reset()
	h.recoveryCause = causeCleared
	h.memory, h.streaks = PersistentState{Marks: h.memory.Marks, MIG: h.memory.MIG, OwnSlot: true}, [len(conditions)]int{}
}

// MarkChanged has the memory taken again, as when something that is stored with it has changed.
func (h *History) MarkChanged() { h.changed = true }
