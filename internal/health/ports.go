package health

import (
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// portDownReads is the number of consecutive reads in which a port must not be active.
const portDownReads = 3

// PortState is the stored state of an RDMA port. It includes the current faults, so that a restart of the collector does not end them.
type PortState struct {
	WasActive bool `json:"was_active,omitempty"`
	// Rate is the highest rate that the port has had, and SiblingsRate is the rate that most of its siblings have.
	Rate         float64 `json:"rate,omitempty"`
	SiblingsRate float64 `json:"siblings_rate,omitempty"`
	// DownReads stops at portDownReads.
	DownReads     int       `json:"down_reads,omitempty"`
	FlappingUntil time.Time `json:"flapping_until,omitzero"`
	// Errors describes the link errors that are a fault until ErrorsUntil.
	Errors      string    `json:"errors,omitempty"`
	ErrorsUntil time.Time `json:"errors_until,omitzero"`
}

// portTracker holds what the reads of a port have shown since the collector started.
type portTracker struct {
	seenActive bool
	// The counter of link downs may be missing or at its maximum, and the reads miss a short outage. So each is counted separately.
	countedDowns, seenDowns []time.Time
	errors                  [len(portErrorCounters)]errorSum
}

// PortWasActive reports whether the port has been active since it was last cleared, in any boot.
func (h *History) PortWasActive() bool { return h.state.Port.WasActive }

func (h *History) setPortState(state PortState) {
	h.stateChanged = h.stateChanged || state != h.state.Port
	h.state.Port = state
}

// trackPort adds a read to a port's history.
func (e *evidence) trackPort() {
	active, known := e.Readings.Value(device.PortActive)
	if !known {
		return
	}
	state, tracker := e.history.state.Port, &e.history.port
	if tracker.seenActive {
		if counter, known := e.counter(device.PortLinkDowns); known && counter.interval <= time.Hour {
			tracker.countedDowns = e.addDowns(tracker.countedDowns, int(counter.increase), &state)
		}
		if active == 0 && state.DownReads == 0 {
			tracker.seenDowns = e.addDowns(tracker.seenDowns, 1, &state)
		}
	}
	switch {
	case active > 0:
		rate, _ := e.Readings.Value(device.PortRate)
		state.Rate = max(state.Rate, rate)
		state.WasActive = true
		state.DownReads = 0
		tracker.seenActive = true
	case !e.portIsComingUp():
		state.DownReads = min(state.DownReads+1, portDownReads)
	}
	e.trackPortErrors(&state)
	e.history.setPortState(state)
}

// addDowns adds to the times of the latest link downs. It keeps only as many as make a port flap.
func (e *evidence) addDowns(times []time.Time, count int, state *PortState) []time.Time {
	limit := e.limits.PortLinkDowns
	times = append(times, slices.Repeat([]time.Time{e.Time}, min(count, limit))...)
	times = times[max(0, len(times)-limit):]
	if len(times) == limit && times[0].Add(time.Hour).After(state.FlappingUntil) {
		state.FlappingUntil = times[0].Add(time.Hour)
	}
	return times
}

func (e *evidence) portIsComingUp() bool { return e.hostIsStarting && !e.history.port.seenActive }

func portDown(e *evidence) finding {
	active, known := e.Readings.Value(device.PortActive)
	switch {
	case !known || active > 0:
		return finding{known: known}
	case e.history.state.Port.DownReads == portDownReads:
		return found("%s", whyPortIsDown(e.Snapshot))
	case e.portIsComingUp():
		return found("the host has just started, and the port may still come up").withState(device.StateUnknown)
	case e.lasted > 0:
		// The host's first minutes have ended. The port must not be ok until it is failed.
		return finding{}
	default:
		return finding{known: true}
	}
}

func whyPortIsDown(port *device.Snapshot) string {
	switch linkUp, exists := port.Readings.Value(device.PortLinkUp); {
	case port.Name == "":
		return "fewer ports are in use than expected_count: devicehealth doctor lists those that have no link"
	case !exists:
		return "its driver no longer lists it: check the kernel log"
	case linkUp > 0:
		return "its link is up, but it is not active: check the subnet manager"
	default:
		return "it has no link: check the cable and the switch"
	}
}

func portFlapping(e *evidence) finding {
	if e.Time.Before(e.history.state.Port.FlappingUntil) {
		return found("%d times or more in an hour", e.limits.PortLinkDowns)
	}
	return finding{known: true}
}
