package watchdog

import "time"

// The methods in this file are for a caller that must limit how often the journal is written.

// SetPendingUnsaved is [Target.SetPending] without an entry in the journal. It reports whether there is a change for [Target.Save].
func (t *Target) SetPendingUnsaved(pending bool) (changed bool) {
	return t.updateUnsaved(func(m *machine, now instant) { m.observed.setPending(now, pending) })
}

// QuietForUnsaved is [Target.QuietFor] without an entry in the journal. It reports whether there is a change for [Target.Save].
func (t *Target) QuietForUnsaved(pause time.Duration) (changed bool) {
	return t.updateUnsaved(func(m *machine, now instant) { m.observed.setQuietUntil(now + min(pause, maxDuration)) })
}

func (t *Target) updateUnsaved(apply func(m *machine, now instant)) (changed bool) {
	defer t.wake()
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.machine.revision()
	apply(t.machine, t.watchdog.now())
	return before != t.machine.revision()
}

// Save passes the target's current state to the journal.
func (t *Target) Save() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.removed {
		t.publish(t.watchdog.now())
	}
}
