package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// migSettlingReads is the number of reads after a change of MIG mode during which links can still go up or down because of it.
const migSettlingReads = 3

// nvlinkTracker distinguishes NVLinks that MIG mode has disabled from NVLinks that have failed.
// The driver does not report the remote end of a link that is down, so the time at which the link went down decides.
type nvlinkTracker struct {
	// previouslyLost is LinksLost before the last read, and before the read before that. A link
	// can be reported down one read before the GPU at its remote end is reported in MIG mode.
	previouslyLost    [2]float64
	settlingReadsLeft int
	// peerInMIG is true if any other GPU was in MIG mode after the last change of mode.
	peerInMIG bool
	// siblingsHave is the number of links that most of the GPU's siblings have up, or 0 if the GPU need not have as many.
	siblingsHave  float64
	hostHasSwitch bool
}

// countLinks updates the counts of NVLinks from a successful read.
func (h *History) countLinks(readings device.Readings) {
	state, tracker := &h.state, &h.nvlinks
	tracker.previouslyLost = [2]float64{state.LinksLost, tracker.previouslyLost[0]}
	up, known := readings.Value(device.NVLinksUp)
	if !known {
		return
	}
	expected := max(state.LinksUp, up)
	down := expected - up
	disabled := min(state.LinksDisabled, down)
	if tracker.settlingReadsLeft > 0 {
		tracker.settlingReadsLeft--
		if tracker.settlingReadsLeft > 0 || tracker.peerInMIG {
			disabled = max(0, down-state.LinksLost)
		} else {
			disabled = 0
		}
	}
	lost := down - disabled
	if expected != state.LinksUp || disabled != state.LinksDisabled || lost != state.LinksLost {
		state.LinksUp = expected
		state.LinksDisabled = disabled
		state.LinksLost = lost
		h.stateChanged = true
	}
}

// SetMIGMode records a GPU's MIG mode. It reports whether the mode has changed in a way that can enable or disable NVLinks.
func (h *History) SetMIGMode(enabled bool) bool {
	if enabled == h.state.MIG {
		return false
	}
	h.state.MIG = enabled
	h.stateChanged = true
	return h.state.LinksUp > 0 || !enabled
}

// InMIG reports whether the GPU was in MIG mode when it was last read.
func (h *History) InMIG() bool { return h.state.MIG }

// ExpectLinkChanges records that a GPU of this host has entered or left MIG mode.
// NVLinks that go down shortly before or after the change count as disabled, not as failed.
func (h *History) ExpectLinkChanges(peerInMIG bool) {
	state, tracker := &h.state, &h.nvlinks
	tracker.settlingReadsLeft = migSettlingReads
	tracker.peerInMIG = peerInMIG
	if recentlyLost := state.LinksLost - tracker.previouslyLost[1]; recentlyLost > 0 {
		state.LinksDisabled += recentlyLost
		state.LinksLost -= recentlyLost
		h.stateChanged = true
	}
	for i := range h.streaks {
		if conditions[i].reason == device.ReasonNVLinkDown && state.LinksLost == 0 {
			h.streaks[i] = streak{}
		}
	}
}

// fewerLinksThanBefore ignores links that were never up, such as the links of a card with no NVLink bridge.
func fewerLinksThanBefore(e *evidence) finding {
	state := &e.history.state
	if state.LinksLost == 0 {
		return finding{known: true}
	}
	up := state.LinksUp - state.LinksDisabled - state.LinksLost
	result := found("%.0f of %.0f links are up", up, state.LinksUp)
	if up == 0 && e.hostIsStarting && e.history.nvlinks.siblingsHave == 0 {
		// Fabric Manager may not have set up the links yet.
		return result.withState(device.StateUnknown)
	}
	return result
}
