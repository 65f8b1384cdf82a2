package watchdog

// MissedReport records that a report of the target may have been lost through no fault of its own, for example
// because the caller refused a connection. The stall and heartbeat timeouts start again. It is no evidence of a recovery.
func (t *Target) MissedReport() {
	t.update(func(m *machine, now instant) {
		m.observed.updateClocks(now)
		m.observed.stallClockStart = now
		m.observed.heartbeatClockStart = now
	})
}
