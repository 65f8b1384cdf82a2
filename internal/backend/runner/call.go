package runner

import (
	"context"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// callKind is the backend's method that a call runs.
type callKind uint8

const (
	callList   callKind = iota // Backend.Read
	callSlot                   // Slot.Read, for a backend with no shared probe
	callBatch                  // ProbeBackend.ReadNext
	callRetry                  // Slot.Read, for a backend with a shared probe
	callRescan                 // ProbeBackend.Rescan
)

// call is one call into a backend, with its deadline. It implements [backend.Progress].
// The worker's lock guards it, and its times are those of the worker's clock.
type call struct {
	worker *worker
	kind   callKind
	// slot is nil for callList and callRescan.
	slot   *slot
	ctx    context.Context
	cancel context.CancelCauseFunc

	startedAt time.Duration
	// The deadline is limit after waitingSince.
	waitingSince, limit time.Duration
	// longestLimit is the longest that the backend has asked for.
	longestLimit time.Duration
	// overdue is true once the call has missed a deadline.
	overdue bool
	// abandoned is true if a pause or shutdown cancelled the call. Its result means nothing.
	abandoned bool
}

// startCall returns nil during a pause and after shutdown.
func (w *worker) startCall(kind callKind, s *slot) *call {
	if w.suspended {
		return nil
	}
	now := w.clock.now()
	c := &call{worker: w, kind: kind, slot: s, startedAt: now, waitingSince: now, limit: w.settings.Timeout}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	w.calls[c] = struct{}{}
	if kind == callSlot || kind == callBatch {
		s.call = c
	}
	if w.stepDue.IsZero() {
		w.setTimer()
	}
	return c
}

// endCall reports whether the call's result is still wanted.
func (w *worker) endCall(c *call) bool {
	c.cancel(nil)
	delete(w.calls, c)
	if c.slot != nil && c.slot.call == c {
		c.slot.call = nil
	}
	return !c.abandoned
}

func (c *call) deadline() time.Duration { return c.waitingSince + c.limit }

// isOnTime reports whether the call is running and has not reached its deadline. The call may be nil.
func (c *call) isOnTime(now time.Duration) bool { return c != nil && now < c.deadline() }

// Answered implements [backend.Progress].
func (c *call) Answered() {
	c.worker.mu.Lock()
	defer c.worker.mu.Unlock()
	c.recordAnswer()
}

func (c *call) recordAnswer() {
	w := c.worker
	c.waitingSince = w.clock.now()
	c.limit = w.settings.Timeout
	if c.kind == callSlot || c.kind == callBatch {
		w.status.answered = true
		w.batches.lastAnswer = c.waitingSince
	}
	if elapsed := c.waitingSince - w.batches.startedAt; c.kind == callBatch && elapsed > w.batches.duration {
		w.setBatchDuration(elapsed)
	}
}

// Allow implements [backend.Progress].
func (c *call) Allow(limit time.Duration) {
	w := c.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.kind == callRetry && c.limit > w.settings.Timeout && c.slot.outage.Reason == device.ReasonNone {
		// The step that has ended was the start of the probe. The device was not asked during it.
		c.slot.silentSince += w.clock.now() - c.waitingSince
	}
	c.waitingSince = w.clock.now()
	c.limit = limit
	c.longestLimit = max(c.longestLimit, limit)
	w.setTimer()
}

// Identified implements [backend.Progress].
func (c *call) Identified(identity device.Identity, reportsErrors bool) bool {
	w := c.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	c.recordAnswer()
	// A retry has a probe of its own, whose numbering may differ from the shared probe's.
	if c.kind == callRetry {
		return true
	}
	w.devices.identify(c.slot, identity, reportsErrors)
	c.slot.excluded = !w.settings.Filter.Wants(&identity)
	return !c.slot.excluded
}
