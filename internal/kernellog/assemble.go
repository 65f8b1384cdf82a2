package kernellog

import (
	"slices"
	"time"
)

const (
	// longestHold is how long a message waits for a detail.
	longestHold = 20 * time.Millisecond
	// sameFault is how far apart the lines of one fault can be, by the kernel's clock.
	sameFault = 2 * time.Second
	// mostSightings is far more than a host has, and bounds what a file of made-up records can cost.
	mostSightings = 4096
)

// assembler makes one message of the several lines that tell of one fault, and
// keeps the log's order. Repeats of the same line stay apart, so that they can be counted.
type assembler struct {
	handle    func(Message)
	held      heldMessage
	sightings map[sightingKey]sighting
}

// heldMessage is zero when no message waits.
type heldMessage struct {
	Message
	awaits detail
	uptime time.Duration
	until  time.Time
}

type sightingKey struct{ code, address string }

// sighting is the latest message with some code from some device.
type sighting struct {
	uptime time.Duration
	// echoedBy holds each rule once: its second line is a new fault.
	echoedBy []*rule
}

func newAssembler(handle func(Message)) *assembler {
	return &assembler{handle: handle, sightings: map[sightingKey]sighting{}}
}

func (a *assembler) add(m Message, r *rule, uptime time.Duration) {
	if r.supplies != noDetail {
		a.complete(m, r.supplies, uptime)
		return
	}
	if a.absorbEcho(m, r, uptime) {
		return
	}
	a.remember(m, r, uptime)
	a.release()
	if r.awaits == noDetail {
		a.handle(m)
		return
	}
	a.held = heldMessage{Message: m, awaits: r.awaits, uptime: uptime, until: time.Now().Add(longestHold)}
}

// release hands over the message that waits, as it is.
func (a *assembler) release() {
	if a.held.awaits != noDetail {
		a.handle(a.held.Message)
		a.held = heldMessage{}
	}
}

func (a *assembler) complete(line Message, supplied detail, uptime time.Duration) {
	held := &a.held
	if held.awaits != supplied || held.PCIAddress != line.PCIAddress || !follows(held.uptime, uptime) {
		return
	}
	if supplied == severityDetail {
		held.Code = line.Code
	} else {
		held.PID, held.ProcessName = line.PID, line.ProcessName
	}
	a.release()
}

func (a *assembler) absorbEcho(m Message, r *rule, uptime time.Duration) bool {
	for _, code := range r.echoes {
		key := sightingKey{code, m.PCIAddress}
		if s, ok := a.sightings[key]; ok && follows(s.uptime, uptime) && !slices.Contains(s.echoedBy, r) {
			s.echoedBy = append(s.echoedBy, r)
			a.sightings[key] = s
			return true
		}
	}
	return false
}

func (a *assembler) remember(m Message, r *rule, uptime time.Duration) {
	if len(a.sightings) >= mostSightings {
		clear(a.sightings)
	}
	s := sighting{uptime: uptime}
	if r.echoes != nil {
		s.echoedBy = []*rule{r}
	}
	a.sightings[sightingKey{m.Code, m.PCIAddress}] = s
	// An echo does not always name the device.
	a.sightings[sightingKey{m.Code, ""}] = s
}

func follows(earlier, later time.Duration) bool {
	return later >= earlier && later-earlier <= sameFault
}
