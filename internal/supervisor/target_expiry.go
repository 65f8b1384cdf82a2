package supervisor

import "time"

const (
	// endedRetention is how long a registered target is kept after it has ended.
	endedRetention = 10 * time.Minute
	// silentRetention is how long a registered target with no process is kept after its timeouts have passed with no heartbeat.
	silentRetention = 24 * time.Hour
)

// scheduleExpiry starts the timer that removes a registered target.
func (t *target) scheduleExpiry() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.endedAt.IsZero() {
		t.expireIn(endedRetention - max(time.Since(t.endedAt), 0))
	} else if t.process == nil {
		t.expireIn(t.silentRetentionLeft())
	}
}

func (t *target) recordHeartbeat() { t.lastHeartbeat.Store(int64(time.Since(t.registry.createdAt))) }

// silence returns the time since the last heartbeat.
func (t *target) silence() time.Duration {
	return time.Since(t.registry.createdAt) - time.Duration(t.lastHeartbeat.Load())
}

func (t *target) silentRetentionLeft() time.Duration {
	return silentRetention + max(t.registration.StallTimeout, t.registration.HeartbeatTimeout, t.registration.StartupGrace) - t.silence()
}

// expireIn must be called with t.mu held.
func (t *target) expireIn(wait time.Duration) {
	if t.expiry != nil {
		t.expiry.Stop()
	}
	t.expiry = time.AfterFunc(wait, func() {
		if t.endTime().IsZero() && t.silentRetentionLeft() > 0 {
			t.scheduleExpiry()
		} else {
			t.registry.expire(t)
		}
	})
}
