package kernellog

import (
	"cmp"
	"slices"
	"time"
)

const (
	// detailTimeout is how long a message waits for a later line with its process or severity.
	detailTimeout = 20 * time.Millisecond
	// sameFaultWindow is the longest time between two lines of one fault, by the kernel's clock.
	sameFaultWindow = 2 * time.Second
	// maxRecentMessages is far more than a real host needs. It limits the memory that a file of invented records can use.
	maxRecentMessages = 4096
)

// assembler merges the lines of one fault into one message, and keeps the order of the log. Repeats of the same line remain
// separate messages, so that they can be counted.
type assembler struct {
	next     *locator
	pending  pendingMessage
	recent   map[recentKey]recentMessage
	oomKills oomKills
	// sectionCode is the PCIe error that the current section of a firmware's report stands for, if it gives an address.
	sectionCode string
}

// pendingMessage is a message that waits for a detail on a later line. The zero value means that no message is waiting.
type pendingMessage struct {
	Message
	awaits   detail
	deadline time.Time
}

type recentKey struct{ code, address string }

// recentMessage is the latest message with a given code and device.
type recentMessage struct {
	uptime time.Duration
	// matchedRules lists the rules that have matched a line of this fault. A second match of the same rule is a new fault.
	matchedRules []*rule
}

func newAssembler(next *locator) *assembler {
	return &assembler{next: next, recent: map[recentKey]recentMessage{}}
}

func (a *assembler) add(m Message, r *rule) {
	if m.Origin == OriginOOM && !a.oomKills.add(&m, r, m.uptime) {
		return
	}
	if m.Origin == OriginPCIe && !a.addPCIeLine(&m, r) {
		return
	}
	if r.supplies != noDetail {
		a.next.noteCard(&m)
		a.complete(m, r.supplies)
		return
	}
	if a.dropDuplicate(m, r) {
		return
	}
	a.remember(m, r)
	if r.harmless {
		return
	}
	a.flushPending()
	if r.awaits == noDetail {
		a.next.add(m)
		return
	}
	a.pending = pendingMessage{Message: m, awaits: r.awaits, deadline: time.Now().Add(detailTimeout)}
}

// deadline returns when timeOut must be called, or zero if no message is waiting.
func (a *assembler) deadline() time.Time { return cmp.Or(a.pending.deadline, a.next.deadline) }

// timeOut ends the wait that set the deadline.
func (a *assembler) timeOut() {
	if a.pending.deadline.IsZero() {
		a.next.flush()
	}
	a.flushPending()
}

// flush delivers every message that is waiting.
func (a *assembler) flush() {
	a.flushPending()
	a.next.flush()
}

// flushPending passes on the pending message, with or without its detail.
func (a *assembler) flushPending() {
	if a.pending.awaits != noDetail {
		a.next.add(a.pending.Message)
		a.pending = pendingMessage{}
	}
}

// complete adds a detail to the pending message and delivers the message, if the detail belongs to it.
func (a *assembler) complete(line Message, supplied detail) {
	pending := &a.pending
	if pending.awaits != supplied || pending.PCIAddress != line.PCIAddress || !withinFaultWindow(pending.uptime, line.uptime) {
		return
	}
	if supplied == severityDetail {
		pending.Code = line.Code
	} else {
		pending.PID = line.PID
		pending.ProcessName = line.ProcessName
	}
	if pending.Origin == OriginHost {
		// The type of the report's first section is still to come.
		pending.deadline = time.Now().Add(detailTimeout)
		return
	}
	a.flushPending()
}

// dropDuplicate reports whether a line describes a fault that a recent message has already reported.
func (a *assembler) dropDuplicate(m Message, r *rule) bool {
	for _, code := range r.duplicateOf {
		key := recentKey{code, m.PCIAddress}
		if s, ok := a.recent[key]; ok && withinFaultWindow(s.uptime, m.uptime) && !slices.Contains(s.matchedRules, r) {
			s.matchedRules = append(s.matchedRules, r)
			a.recent[key] = s
			return true
		}
	}
	return false
}

func (a *assembler) remember(m Message, r *rule) {
	if len(a.recent) >= maxRecentMessages {
		clear(a.recent)
	}
	s := recentMessage{uptime: m.uptime}
	if r.duplicateOf != nil {
		s.matchedRules = []*rule{r}
	}
	a.recent[recentKey{m.Code, m.PCIAddress}] = s
	// A duplicate line does not always name the device.
	a.recent[recentKey{m.Code, ""}] = s
}

func withinFaultWindow(earlier, later time.Duration) bool {
	return later >= earlier && later-earlier <= sameFaultWindow
}
