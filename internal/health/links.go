package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// settlingReads is for how many reads after a change of MIG mode the links may still be following it.
const settlingReads = 3

// linkWatch tells the NVLinks that MIG has taken out of use from those that have failed.
// The driver does not say where a link that is down leads, so it goes by when they went.
type linkWatch struct {
	// lostBefore is what was lost before the last read, and before the one before it. A
	// link can be seen down one read before its far end is seen in MIG mode.
	lostBefore [2]float64
	settling   int
	// peerInMIG is true if any other GPU was in MIG mode after the last change.
	peerInMIG bool
}

// countLinks takes a read that worked.
func (h *History) countLinks(readings device.Readings) {
	m, w := &h.memory, &h.links
	w.lostBefore = [2]float64{m.LinksLost, w.lostBefore[0]}
	up, known := readings.Value(device.NVLinksUp)
	if !known {
		return
	}
	most := max(m.LinksUp, up)
	missing := most - up
	off := min(m.LinksOff, missing)
	if w.settling > 0 {
		if w.settling--; w.settling > 0 || w.peerInMIG {
			off = max(0, missing-m.LinksLost)
		} else {
			off = 0
		}
	}
	if most != m.LinksUp || off != m.LinksOff || missing-off != m.LinksLost {
		m.LinksUp, m.LinksOff, m.LinksLost, h.changed = most, off, missing-off, true
	}
}

// NoteMIG takes a GPU's MIG mode, and reports whether a change of it may have moved any links.
func (h *History) NoteMIG(on bool) bool {
	if on == h.memory.MIG {
		return false
	}
	h.memory.MIG, h.changed = on, true
	return h.memory.LinksUp > 0 || !on
}

// InMIG reports whether the GPU was in MIG mode when it was last read.
func (h *History) InMIG() bool { return h.memory.MIG }

// ExcuseLinks says that a GPU of the host has entered or left MIG mode, so that links that go down about now are no fault.
func (h *History) ExcuseLinks(peerInMIG bool) {
	m, w := &h.memory, &h.links
	w.settling, w.peerInMIG = settlingReads, peerInMIG
	if recent := m.LinksLost - w.lostBefore[1]; recent > 0 {
		m.LinksOff, m.LinksLost, h.changed = m.LinksOff+recent, m.LinksLost-recent, true
	}
	for i, condition := range conditions {
		if condition.reason == device.ReasonNVLinkDown && m.LinksLost == 0 {
			h.streaks[i] = 0
		}
	}
}

// linkDown passes over links that were never up, as those of a card with no bridge.
func linkDown(_ *device.Snapshot, memory *PersistentState) (holds, known bool) {
	return memory.LinksLost > 0, true
}
