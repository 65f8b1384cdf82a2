package watchdog

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// lateTimerThreshold is the timer delay above which the watchdog assumes that its own process was stopped or had
// no CPU time, and so could not receive heartbeats.
const lateTimerThreshold = 100 * time.Millisecond

// Target is one watched workload. Its methods are safe for concurrent use, never wait for a callback, and do
// nothing after it is unregistered.
type Target struct {
	watchdog *Watchdog
	config   targetConfig

	mu           sync.Mutex
	machine      *machine
	timer        *time.Timer
	wakeAt       instant
	registeredAt instant
	checkedAt    instant
	removed      bool
	// cancelPoll is nil between polls. restartContext and cancelRestart are nil until the first restart.
	cancelPoll, cancelRestart context.CancelFunc
	restartContext            context.Context
}

// targetConfig is the part of a [Config] that is needed after registration. There can be many thousands of targets.
type targetConfig struct {
	ID, Scope, SlurmJobID string
	MayEnd                bool
	Status                func(ctx context.Context) (Status, error)
	Restart               func(ctx context.Context, attempt *Attempt) error
}

// Activity reports that some items were processed. It also counts as a heartbeat; with zero items it is only a
// heartbeat. It is cheap enough to call for every item.
func (t *Target) Activity(items uint64) {
	t.update(func(m *machine, now instant) {
		m.observed.recordHeartbeat(now)
		if items > 0 {
			m.observed.recordProgress(now, items)
		}
	})
}

// Progress is [Target.Activity] for a target that keeps a running total. Any
// change is progress, and an instance's first total only sets the baseline.
func (t *Target) Progress(total uint64) {
	t.update(func(m *machine, now instant) {
		m.observed.recordHeartbeat(now)
		m.observed.recordTotal(now, total)
	})
}

// Heartbeat reports that the target is alive, without reporting progress.
func (t *Target) Heartbeat() { t.Activity(0) }

// SetPending sets whether the target has work to do, if its status callback does not report that. Each new
// instance has work pending until this is called.
func (t *Target) SetPending(pending bool) {
	t.update(func(m *machine, now instant) { m.observed.setPending(now, pending) })
}

// QuietFor declares an expected pause, such as a checkpoint or a compilation. There is no stall or heartbeat fault
// during the pause. It replaces any earlier call.
func (t *Target) QuietFor(pause time.Duration) {
	t.update(func(m *machine, now instant) { m.observed.setQuietUntil(now + min(pause, maxDuration)) })
}

// Fail reports a fault that the caller detected. Do not report an exit that the restart callback caused.
func (t *Target) Fail(fault Fault) {
	t.update(func(m *machine, now instant) { m.fail(now, fault) })
}

// Restarted reports a restart that the watchdog did not make, such as one by the target's own launcher.
// It is counted, and belongs to the current episode. Only later progress is a recovery.
func (t *Target) Restarted() {
	t.update(func(m *machine, now instant) {
		m.restartedByOther(now)
		t.watchdog.restarts.Add(1)
	})
}

// Check polls the status callback now. Use it when the target's status has just changed.
func (t *Target) Check() { t.update((*machine).pollNow) }

// Started is like [Target.Check], for a target that had ended and is running again. Anything reported after it
// returns belongs to the new instance.
func (t *Target) Started() { t.update((*machine).started) }

// Trip opens the circuit breaker until [Target.Reset], for example for maintenance. Faults are still reported.
func (t *Target) Trip(reason string) {
	t.update(func(m *machine, now instant) { m.trip(now, reason) })
}

// Reset closes the circuit breaker, sets the attempt count to zero and ends a permanent failure.
func (t *Target) Reset() { t.update((*machine).reset) }

// Breaker returns the state of the circuit breaker.
func (t *Target) Breaker() Breaker {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.machine.breaker.Breaker
}

// Stats returns the state and counters of the target.
func (t *Target) Stats() TargetStats {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.machine
	epoch := t.watchdog.epoch
	now := t.watchdog.now()
	stats := TargetStats{
		ID:            t.config.ID,
		Scope:         t.config.Scope,
		SlurmJobID:    t.config.SlurmJobID,
		Registered:    epoch.Add(t.registeredAt),
		State:         m.state(now),
		Breaker:       m.breaker.Breaker,
		Ended:         t.config.MayEnd && !m.canRestart && m.observed.liveness >= Exited,
		Faults:        m.faults,
		Restarts:      m.restarts,
		Attempts:      m.attempts,
		Progress:      m.observed.progress,
		SinceProgress: now - m.observed.lastProgressAt,
		LongestGap:    m.observed.longestGap,
		LastCheck:     epoch.Add(t.checkedAt),
	}
	if m.episode != nil {
		stats.Fault = new(m.episode.fault)
		stats.Restarted = m.episode.attempts > 0
	}
	return stats
}

// Unregister stops watching the target and cancels its callbacks' context.
func (t *Target) Unregister() {
	defer t.watchdog.remove(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removed = true
	for _, cancel := range []context.CancelFunc{t.cancelPoll, t.cancelRestart} {
		if cancel != nil {
			cancel()
		}
	}
	if t.timer != nil {
		t.timer.Stop()
	}
}

// update applies a change to the state machine, and performs the resulting actions.
func (t *Target) update(apply func(m *machine, now instant)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.removed {
		return
	}
	m := t.machine
	now := t.watchdog.now()
	if late := now - t.wakeAt; late > lateTimerThreshold {
		m.timerWasLate(now, late)
	}
	if now >= t.wakeAt {
		t.wakeAt = never
	}
	before := m.revision()
	apply(m, now)
	actions := m.step(now)
	t.checkedAt = now

	if len(m.events) > 0 || before != m.revision() {
		t.publish(now)
	}
	if actions.poll {
		t.startPoll()
	}
	if attempt := actions.restart; attempt != nil {
		t.startRestart(attempt)
	}
	// The timer is only moved earlier. Letting it fire too early costs less than moving it on every activity.
	if actions.wakeAt < t.wakeAt {
		t.wakeAt = actions.wakeAt
		t.setTimer(actions.wakeAt - now)
	}
}

func (t *Target) publish(now instant) {
	m := t.machine
	wall := time.Now()
	for i := range m.events {
		event := &m.events[i]
		event.Target = t.config.ID
		event.Scope = t.config.Scope
		event.SlurmJobID = t.config.SlurmJobID
		event.Time = wall
		t.watchdog.publish(event)
	}
	if journal := t.watchdog.journal; journal != nil {
		journal(Entry{ID: t.config.ID, Scope: t.config.Scope, Memory: m.persistentState(now, wall), Events: m.events})
	}
	m.events = nil
}

func (t *Target) setTimer(after time.Duration) {
	if t.timer == nil {
		t.timer = time.AfterFunc(after, t.wake)
		return
	}
	t.timer.Reset(after)
}

func (t *Target) wake() { t.update(func(*machine, instant) {}) }

// startPoll must be called with t.mu held.
func (t *Target) startPoll() {
	ctx, cancel := context.WithTimeout(context.Background(), t.machine.policy.pollTimeout())
	t.cancelPoll = cancel
	t.watchdog.running.Go(func() {
		defer cancel()
		t.poll(ctx)
	})
}

func (t *Target) poll(ctx context.Context) {
	var status Status
	err := catchPanic(func() (err error) {
		status, err = t.config.Status(ctx)
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = errPollTimeout
	}
	t.update(func(m *machine, now instant) {
		t.cancelPoll = nil
		m.pollFinished(now, &status, err)
	})
}

// startRestart must be called with t.mu held. A callback may use its context for
// what it starts, so the context ends only when the target is unregistered.
func (t *Target) startRestart(attempt *Attempt) {
	if t.restartContext == nil {
		t.restartContext, t.cancelRestart = context.WithCancel(context.Background())
	}
	ctx := t.restartContext
	t.watchdog.running.Go(func() { t.restart(ctx, attempt) })
}

func (t *Target) restart(ctx context.Context, attempt *Attempt) {
	err := catchPanic(func() error { return t.config.Restart(ctx, attempt) })
	t.update(func(m *machine, now instant) {
		before := m.restarts
		m.restartFinished(now, attempt, err)
		t.watchdog.restarts.Add(m.restarts - before)
	})
}

// catchPanic turns a callback's panic into an error.
func catchPanic(callback func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the callback panicked: %v", cause)
		}
	}()
	return callback()
}
