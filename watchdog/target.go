package watchdog

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// oversleep is how late a timer must fire for the watchdog to conclude that it
// was itself stopped or starved, and so could not have heard from the target.
const oversleep = time.Second

// Target is one piece of watched work. Its methods are safe for concurrent use,
// never block on a callback, and do nothing once it is unregistered.
type Target struct {
	watchdog *Watchdog
	config   Config
	// ctx is the callbacks' context, and ends with the registration.
	ctx    context.Context
	cancel context.CancelFunc

	mu           sync.Mutex
	machine      *machine
	timer        *time.Timer
	wakeAt       instant
	registeredAt instant
	checkedAt    instant
	removed      bool
}

// Activity reports that some items were processed. It is a heartbeat too, and
// with no items nothing more. It is cheap enough to call for every item.
func (t *Target) Activity(items uint64) {
	t.update(func(m *machine, now instant) {
		m.vitals.answer(now)
		if items > 0 {
			m.vitals.advance(now, items)
		}
	})
}

// Progress is [Target.Activity] for a target that keeps a running total. Any
// change is progress, and an instance's first total only sets the baseline.
func (t *Target) Progress(total uint64) {
	t.update(func(m *machine, now instant) {
		m.vitals.answer(now)
		m.vitals.advanceTo(now, total)
	})
}

// Heartbeat reports that the target is alive, whether or not it advances.
func (t *Target) Heartbeat() { t.Activity(0) }

// SetPending says whether the target has work to do, for one whose status
// callback does not. Until then each instance always has.
func (t *Target) SetPending(pending bool) {
	t.update(func(m *machine, now instant) { m.vitals.announceWork(now, pending) })
}

// QuietFor announces a pause, such as a checkpoint or a compile, inside which
// there is no stall or heartbeat fault. It replaces any earlier announcement.
func (t *Target) QuietFor(pause time.Duration) {
	t.update(func(m *machine, now instant) { m.vitals.announceQuiet(now + min(pause, longest)) })
}

// Fail reports a fault that the caller has seen for itself. An exit that the
// restart callback caused is not one.
func (t *Target) Fail(fault Fault) {
	t.update(func(m *machine, now instant) { m.fail(now, fault) })
}

// Check calls the status callback now, for a caller who knows that something changed.
func (t *Target) Check() { t.update((*machine).lookNow) }

// Started is [Target.Check] for a caller who knows that an ended target runs
// again. What is reported once it returns belongs to the new run.
func (t *Target) Started() { t.update((*machine).started) }

// Trip opens the circuit breaker until [Target.Reset], as for maintenance.
// Faults are still reported.
func (t *Target) Trip(reason string) {
	t.update(func(m *machine, now instant) { m.trip(now, reason) })
}

// Reset closes the circuit breaker, forgets the attempts and ends a permanent failure.
func (t *Target) Reset() { t.update((*machine).reset) }

// Breaker describes the circuit breaker.
func (t *Target) Breaker() Breaker {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.machine.breaker.Breaker
}

// Stats describes the target.
func (t *Target) Stats() TargetStats {
	t.mu.Lock()
	defer t.mu.Unlock()
	m, epoch, now := t.machine, t.watchdog.epoch, t.watchdog.now()
	stats := TargetStats{
		ID:            t.config.ID,
		Scope:         t.config.Scope,
		Registered:    epoch.Add(t.registeredAt),
		State:         m.state(now),
		Breaker:       m.breaker.Breaker,
		Faults:        m.faults,
		Restarts:      m.restarts,
		Attempts:      m.attempts,
		Progress:      m.vitals.progress,
		SinceProgress: now - m.vitals.advancedAt,
		LongestGap:    m.vitals.longestGap,
		LastCheck:     epoch.Add(t.checkedAt),
	}
	if m.episode != nil {
		stats.Fault, stats.Restarted = new(m.episode.fault), m.episode.attempts > 0
	}
	return stats
}

// Unregister stops watching the target and cancels its callbacks' context.
func (t *Target) Unregister() {
	defer t.watchdog.remove(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removed = true
	t.cancel()
	if t.timer != nil {
		t.timer.Stop()
	}
}

// update tells the machine something, and carries out its orders.
func (t *Target) update(tell func(m *machine, now instant)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.removed {
		return
	}
	m, now := t.machine, t.watchdog.now()
	if late := now - t.wakeAt; late > oversleep {
		m.overslept(now, late)
	}
	if now >= t.wakeAt {
		t.wakeAt = never
	}
	before := m.revision()
	tell(m, now)
	orders := m.step(now)
	t.checkedAt = now

	if len(m.events) > 0 || before != m.revision() {
		t.publish(now)
	}
	if orders.look {
		t.watchdog.running.Go(t.look)
	}
	if attempt := orders.restart; attempt != nil {
		t.watchdog.running.Go(func() { t.restart(attempt) })
	}
	// A timer that fires early costs less than moving it on every activity.
	if orders.wakeAt < t.wakeAt {
		t.wakeAt = orders.wakeAt
		t.arm(orders.wakeAt - now)
	}
}

func (t *Target) publish(now instant) {
	m, wall := t.machine, time.Now()
	for i := range m.events {
		event := &m.events[i]
		event.Target, event.Scope, event.Time = t.config.ID, t.config.Scope, wall
		t.watchdog.publish(event)
	}
	if journal := t.watchdog.journal; journal != nil {
		journal(Entry{ID: t.config.ID, Scope: t.config.Scope, Memory: m.memory(now, wall), Events: m.events})
	}
	m.events = nil
}

func (t *Target) arm(after time.Duration) {
	if t.timer == nil {
		t.timer = time.AfterFunc(after, t.wake)
		return
	}
	t.timer.Reset(after)
}

func (t *Target) wake() { t.update(func(*machine, instant) {}) }

func (t *Target) look() {
	ctx, cancel := context.WithTimeout(t.ctx, t.machine.policy.lookTimeout())
	defer cancel()
	var status Status
	err := guard(func() (err error) {
		status, err = t.config.Status(ctx)
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = errNoAnswer
	}
	t.update(func(m *machine, now instant) { m.looked(now, &status, err) })
}

func (t *Target) restart(attempt *Attempt) {
	err := guard(func() error { return t.config.Restart(t.ctx, attempt) })
	t.update(func(m *machine, now instant) {
		before := m.restarts
		m.restarted(now, attempt, err)
		t.watchdog.restarts.Add(m.restarts - before)
	})
}

// guard turns a callback's panic into an error.
func guard(callback func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the callback panicked: %v", cause)
		}
	}()
	return callback()
}
