package watchdog

import "time"

// Memory is the state of one target that should survive a restart of the process. It holds decisions and settings,
// but no observations. A restored target is observed again with a new startup grace, so a stored fault alone never
// causes a restart.
type Memory struct {
	Attempts  int    `json:"attempts,omitempty"`
	Faults    uint64 `json:"faults,omitempty"`
	Permanent bool   `json:"permanent,omitempty"`
	// Episode is the episode in progress, if any.
	Episode *Episode `json:"episode,omitempty"`

	// Idle and QuietUntil come from [Target.SetPending] and [Target.QuietFor]. They are stored because the target may
	// not send them again.
	Idle       bool      `json:"idle,omitempty"`
	QuietUntil time.Time `json:"quiet_until,omitzero"`

	Breaker        Breaker     `json:"breaker,omitzero"`
	BreakerChanged time.Time   `json:"breaker_changed,omitzero"`
	RecentFaults   []time.Time `json:"recent_faults,omitempty"`
}

// Episode is the stored form of an episode.
type Episode struct {
	Incident string    `json:"incident"`
	Fault    Fault     `json:"fault"`
	Began    time.Time `json:"began"`
	Attempts int       `json:"attempts,omitempty"`
}

// Entry is one change to a target: its new persistent state, and the events that led to it.
type Entry struct {
	ID, Scope string
	Memory    Memory
	Events    []Event
}

// WithJournal passes each change to a function before the watchdog acts on it, so that events and state can be
// stored together. Unlike a subscriber, the function runs while the target's lock is held: it must not block or
// call the target.
func WithJournal(journal func(Entry)) Option {
	return func(w *Watchdog) { w.journal = journal }
}

// attemptsBegun includes a running restart, so that the attempt still counts if this process dies during it.
func (m *machine) attemptsBegun() int {
	if m.restarting() {
		return m.attempts + 1
	}
	return m.attempts
}

// revision holds the parts of the persistent state that can change without an event. Comparing two revisions
// detects such a change.
type revision struct {
	attempts, faults int
	idle             bool
	quietUntil       instant
}

func (m *machine) revision() revision {
	return revision{m.attemptsBegun(), len(m.breaker.faults), m.observed.idle, m.observed.quietUntil}
}

func (m *machine) persistentState(now instant, wall time.Time) Memory {
	toWallClock := func(at instant) time.Time { return wall.Add(at - now).Round(0) }
	saved := Memory{Attempts: m.attemptsBegun(), Faults: m.restoredFaults + m.faults, Permanent: m.permanent, Breaker: m.breaker.Breaker}
	if e := m.episode; e != nil {
		saved.Episode = &Episode{Incident: e.id, Fault: e.fault, Began: toWallClock(e.beganAt), Attempts: e.attempts + saved.Attempts - m.attempts}
	}
	saved.Idle = m.observed.idle
	if m.observed.quietUntil > now {
		saved.QuietUntil = toWallClock(m.observed.quietUntil)
	}
	if m.breaker.State != BreakerClosed {
		saved.BreakerChanged = toWallClock(m.breaker.changedAt)
	}
	for _, at := range m.breaker.faults {
		saved.RecentFaults = append(saved.RecentFaults, toWallClock(at))
	}
	return saved
}

func (m *machine) restore(now instant, wall time.Time, saved *Memory) {
	// The wall clock may have been set back, so a stored time is never restored as a future time.
	toInstant := func(at time.Time) instant { return now - min(max(wall.Sub(at), 0), maxDuration) }
	m.attempts = max(saved.Attempts, 0)
	m.restoredFaults = saved.Faults
	m.recoveredAt = now
	if e := saved.Episode; e != nil {
		m.episode = &episode{id: e.Incident, fault: e.Fault, beganAt: toInstant(e.Began), attempts: e.Attempts}
		m.permanent = saved.Permanent
		m.scheduleAttempt(now)
	}
	m.observed.setIdle(now, saved.Idle)
	if remaining := saved.QuietUntil.Sub(wall); remaining > 0 {
		m.observed.quietUntil = now + min(remaining, maxDuration)
	}
	m.breaker.Breaker = saved.Breaker
	m.breaker.changedAt = toInstant(saved.BreakerChanged)
	for _, at := range saved.RecentFaults {
		m.breaker.faults = append(m.breaker.faults, toInstant(at))
	}
}
