package watchdog

import "time"

// Memory is what should outlive the process about one target: what has been
// decided or announced, and none of the evidence. A target that carries on from
// it is looked at afresh, with its grace, so an old fault is never acted on.
type Memory struct {
	Attempts  int    `json:"attempts,omitempty"`
	Faults    uint64 `json:"faults,omitempty"`
	Permanent bool   `json:"permanent,omitempty"`
	// Episode is the one that has yet to end.
	Episode *Episode `json:"episode,omitempty"`

	// Idle and QuietUntil are what the target has announced, and may not say again.
	Idle       bool      `json:"idle,omitempty"`
	QuietUntil time.Time `json:"quiet_until,omitzero"`

	Breaker        Breaker     `json:"breaker,omitzero"`
	BreakerChanged time.Time   `json:"breaker_changed,omitzero"`
	RecentFaults   []time.Time `json:"recent_faults,omitempty"`
}

// Episode is a remembered episode.
type Episode struct {
	Incident string    `json:"incident"`
	Fault    Fault     `json:"fault"`
	Began    time.Time `json:"began"`
	Attempts int       `json:"attempts,omitempty"`
}

// Entry is one change to a target: its memory now, and the events that led to it.
type Entry struct {
	ID, Scope string
	Memory    Memory
	Events    []Event
}

// WithJournal has each change given to a function before anything is done about
// it, so that events and memory can be stored as one. Unlike a subscriber, the
// function runs inside the target's lock: it must not block or call the target.
func WithJournal(journal func(Entry)) Option {
	return func(w *Watchdog) { w.journal = journal }
}

// attemptsBegun includes the restart under way, so that dying during one spends it.
func (m *machine) attemptsBegun() int {
	if m.restarting() {
		return m.attempts + 1
	}
	return m.attempts
}

// revision differs whenever the memory has changed with no event to show it.
type revision struct {
	attempts, faults int
	idle             bool
	quietUntil       instant
}

func (m *machine) revision() revision {
	return revision{m.attemptsBegun(), len(m.breaker.faults), m.vitals.idle, m.vitals.quietUntil}
}

func (m *machine) memory(now instant, wall time.Time) Memory {
	date := func(at instant) time.Time { return wall.Add(at - now).Round(0) }
	memory := Memory{Attempts: m.attemptsBegun(), Faults: m.earlierFaults + m.faults, Permanent: m.permanent, Breaker: m.breaker.Breaker}
	if e := m.episode; e != nil {
		memory.Episode = &Episode{Incident: e.id, Fault: e.fault, Began: date(e.beganAt), Attempts: e.attempts + memory.Attempts - m.attempts}
	}
	if memory.Idle = m.vitals.idle; m.vitals.quietUntil > now {
		memory.QuietUntil = date(m.vitals.quietUntil)
	}
	if m.breaker.State != BreakerClosed {
		memory.BreakerChanged = date(m.breaker.changedAt)
	}
	for _, at := range m.breaker.faults {
		memory.RecentFaults = append(memory.RecentFaults, date(at))
	}
	return memory
}

func (m *machine) recall(now instant, wall time.Time, memory *Memory) {
	// The wall clock may have been set back since, and the past must stay past.
	place := func(date time.Time) instant { return now - min(max(wall.Sub(date), 0), longest) }
	m.attempts, m.earlierFaults, m.recoveredAt = max(memory.Attempts, 0), memory.Faults, now
	if e := memory.Episode; e != nil {
		m.episode = &episode{id: e.Incident, fault: e.Fault, beganAt: place(e.Began), attempts: e.Attempts}
		m.permanent = memory.Permanent
		m.scheduleAttempt(now)
	}
	m.vitals.setIdle(now, memory.Idle)
	if left := memory.QuietUntil.Sub(wall); left > 0 {
		m.vitals.quietUntil = now + min(left, longest)
	}
	m.breaker.Breaker, m.breaker.changedAt = memory.Breaker, place(memory.BreakerChanged)
	for _, date := range memory.RecentFaults {
		m.breaker.faults = append(m.breaker.faults, place(date))
	}
}
