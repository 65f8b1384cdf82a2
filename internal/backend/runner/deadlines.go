package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// deadlineLoop checks the deadlines and sends the reports that no read sends. It never calls the
// backend except to release it at shutdown, so it runs on while a read is blocked.
func (w *worker) deadlineLoop(ctx context.Context) {
	for {
		select {
		case <-w.timer.C:
			w.tick()
		case <-w.reportDue:
			w.report()
		case <-ctx.Done():
			w.shutDown()
			return
		}
	}
}

// tick does whatever has become due.
func (w *worker) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.setTimer()
	w.stepDue = time.Time{}
	if w.suspended {
		return
	}
	now := w.clock.now()
	for c := range w.calls {
		if now >= c.deadline() {
			w.deadlinePassed(c, now-c.deadline())
		}
	}
	if !w.extraReadDue.IsZero() && !time.Now().Before(w.extraReadDue) {
		w.extraReadDue = time.Time{}
		w.lastExtraRead = time.Now()
		w.ReadNow()
	}
	if w.status.failure.Reason == device.ReasonNone {
		w.measureSilence(now)
		w.startRetries()
	}
}

// deadlinePassed is called at each tick from a call's deadline until it returns or the driver answers.
func (w *worker) deadlinePassed(c *call, late time.Duration) {
	first := !c.overdue
	c.overdue = true
	cause := backend.DeadlineError{Limit: c.limit}
	switch c.kind {
	case callList:
		c.cancel(cause)
		if late > w.settings.StaleAfter()-w.settings.Timeout && w.status.failure.Reason == device.ReasonNone {
			w.setFailure(health.Outage{Reason: device.ReasonNotRead, Detail: fmt.Sprint("a read has not ended in ", w.settings.StaleAfter())})
			signal(w.reportDue)
		}
	case callSlot:
		c.cancel(cause)
		if first || c.slot.outage.Reason == device.ReasonNone {
			w.slotFailed(c.slot, unresponsive("a read of the sensors is blocked in the driver"), c.waitingSince)
			signal(w.reportDue)
		}
	case callRetry:
		if c.slot.quarantined && c.slot.outage.Reason == device.ReasonNone {
			w.slotFailed(c.slot, unresponsive("the driver "+cause.Error()), c.slot.silentSince)
			signal(w.reportDue)
		}
		// A blocked retry is left waiting, because it returns as soon as the device recovers.
		if late >= max(maxRetryDelay, c.longestLimit) {
			c.cancel(backend.DeadlineError{Limit: c.limit + late.Round(time.Second)})
		}
	case callBatch, callRescan:
		c.cancel(cause)
	}
}

func unresponsive(detail string) health.Outage {
	return health.Outage{Reason: device.ReasonUnresponsive, Detail: detail}
}

// measureSilence updates how long each unresponsive device has not answered. While a
// call is on time, the device may be about to answer, so the result of that call is awaited.
func (w *worker) measureSilence(now time.Duration) {
	for _, s := range w.devices.slots {
		if !s.isSilent() || s.call.isOnTime(now) || s.retry.call.isOnTime(now) {
			continue
		}
		before := s.outage.Silence
		s.outage.Silence = now - s.silentSince
		if before < w.settings.SilentAfter && s.outage.Silence >= w.settings.SilentAfter {
			delete(w.devices.reportedOutages, s.identity.ID)
			signal(w.reportDue)
		}
	}
}

// setTimer sets the timer for the next thing that is due, and stops it if there is none.
func (w *worker) setTimer() {
	wall := time.Now()
	if !w.isTiming() {
		w.stepDue = time.Time{}
	} else if w.stepDue.IsZero() {
		w.stepDue = wall.Add(w.clock.step)
	}
	var next time.Time
	consider := func(due time.Time) {
		if !due.IsZero() && (next.IsZero() || due.Before(next)) {
			next = due
		}
	}
	consider(w.stepDue)
	consider(w.extraReadDue)
	if r, _ := w.nextRetry(); r != nil {
		consider(r.due)
	}
	now := w.clock.now()
	for c := range w.calls {
		if left := c.deadline() - now; left > 0 || !c.overdue {
			consider(wall.Add(left))
		}
	}
	if next.IsZero() || w.suspended {
		w.timer.Stop()
	} else {
		w.timer.Reset(next.Sub(wall))
	}
}

// isTiming reports whether a deadline or a silence depends on the clock.
func (w *worker) isTiming() bool {
	silent := w.status.failure.Reason == device.ReasonUnresponsive || slices.ContainsFunc(w.devices.slots, (*slot).isSilent)
	return !w.suspended && (len(w.calls) > 0 || w.batches.restarting || silent)
}
