package supervisor

import (
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

const (
	// freeRecoveryInterval is the time without an accepted heartbeat after which a recovery is not limited.
	// A job therefore recovers within that time, whatever its user's other jobs do.
	freeRecoveryInterval = time.Minute
	// saveDelay is how long a value of pending or quiet_for waits to be stored, if its user sends very many.
	saveDelay = 10 * time.Second
)

// limitedHeartbeat applies the heartbeat of a caller who is not an administrator. Past the caller's rate it still
// applies whatever keeps a running target from a fault, so that a refusal never causes one.
func (r *Registry) limitedHeartbeat(caller Caller, t *target, beat client.Heartbeat) error {
	key := t.rateKey()
	before := t.job.Stats()
	// With very short timeouts, ordinary heartbeats would cause a fault and a recovery each.
	recoveryCounts := t.registration != nil && before.Fault != nil && before.Faults > 1 && t.silence() < freeRecoveryInterval
	startsAgain := t.process == nil && t.reportedExit()
	signsOfLife := client.Heartbeat{Progress: beat.Progress, Pending: beat.Pending, QuietFor: beat.QuietFor}
	reportsMore := beat != signsOfLife

	var refusal error
	if recoveryCounts || startsAgain || reportsMore {
		refusal = r.checkRate(caller, key)
	}
	if refusal != nil && (recoveryCounts || startsAgain) {
		return refusal
	}
	if refusal != nil {
		beat = signsOfLife
	}
	if (beat.Pending != nil || beat.QuietFor != nil) && !r.rates.of(key).declarations.Allow() {
		r.declareUnsaved(t, &beat)
	}
	t.heartbeat(&beat)

	recovered := recoveryCounts && t.job.Stats().Fault == nil
	if refusal == nil && (recovered || startsAgain || reportsMore) {
		r.countChange(caller, key)
	}
	return refusal
}

// declareUnsaved applies pending and quiet_for without storing them yet, and removes them from the heartbeat.
func (r *Registry) declareUnsaved(t *target, beat *client.Heartbeat) {
	if beat.Pending != nil && t.job.SetPendingUnsaved(*beat.Pending) {
		r.unsaved.add(t)
	}
	if beat.QuietFor != nil && t.job.QuietForUnsaved(time.Duration(*beat.QuietFor)) {
		r.unsaved.add(t)
	}
	beat.Pending = nil
	beat.QuietFor = nil
}

func (t *target) rateKey() rateKey {
	if t.registration == nil {
		return rateKey{configuredTarget: t.key.ID}
	}
	return rateKey{user: t.key.Scope}
}

func (t *target) reportedExit() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.exitCode != nil
}

// unsavedTargets stores the state of its targets together, after saveDelay.
type unsavedTargets struct {
	mu      sync.Mutex
	targets map[*target]struct{}
	timer   *time.Timer
}

func (u *unsavedTargets) add(t *target) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.targets == nil {
		u.targets = map[*target]struct{}{}
		u.timer = time.AfterFunc(saveDelay, u.save)
	}
	u.targets[t] = struct{}{}
}

func (u *unsavedTargets) save() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.timer != nil {
		u.timer.Stop()
	}
	for t := range u.targets {
		t.job.Save()
	}
	u.targets = nil
}
