package runner

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

const maxRetryDelay = time.Minute

// retryDelay is a fifth of the time that something has been failing. So a quick
// recovery is noticed soon, and a long outage costs little.
func retryDelay(failingSince time.Time, minDelay time.Duration) time.Duration {
	return min(max(time.Since(failingSince)/5, minDelay), maxRetryDelay)
}

// retry is the backoff of a device that is retried with a probe of its own. The shared probe
// is not enough: after NVML loses a GPU, only a new process can see that GPU again.
type retry struct {
	// failingSince and due are zero if no retry is needed.
	failingSince, due time.Time
	// call is the attempt that is running.
	call *call
}

// schedule sets the time of the next attempt.
func (r *retry) schedule(minDelay time.Duration) {
	r.failingSince = cmp.Or(r.failingSince, time.Now())
	r.due = time.Now().Add(retryDelay(r.failingSince, minDelay))
}

func (r *retry) reset() { *r = retry{call: r.call} }

func (w *worker) firstRetryDelay() time.Duration { return min(w.settings.Interval, time.Second) }

// waitingRetries yields the retries that may start when they are due, each with its slot. The slot
// is nil for the rescan. Every quarantined device has its own attempt, so that a hung one delays no
// other. Devices that answer with errors take turns, to spare a driver that is already failing.
func (w *worker) waitingRetries(yield func(*retry, *slot) bool) {
	if w.probe == nil || w.status.failure.Reason != device.ReasonNone {
		return
	}
	turnTaken := slices.ContainsFunc(w.devices.slots, func(s *slot) bool { return !s.quarantined && s.retry.call != nil })
	for _, s := range w.devices.slots {
		waiting := !s.retry.due.IsZero() && s.retry.call == nil && !s.excluded
		if waiting && (s.quarantined || !turnTaken) && !yield(&s.retry, s) {
			return
		}
	}
	if rescan := &w.devices.rescan; !rescan.due.IsZero() && rescan.call == nil {
		yield(rescan, nil)
	}
}

// nextRetry returns the retry that is due first, or nil.
func (w *worker) nextRetry() (next *retry, ofSlot *slot) {
	for r, s := range w.waitingRetries {
		if next == nil || r.due.Before(next.due) {
			next, ofSlot = r, s
		}
	}
	return next, ofSlot
}

// startRetries starts the retries that are due. The worker must not be suspended.
func (w *worker) startRetries() {
	for {
		r, s := w.nextRetry()
		switch {
		case r == nil || time.Now().Before(r.due):
			return
		case s == nil:
			r.call = w.startCall(callRescan, nil)
			go w.runRescan(r.call)
		default:
			r.call = w.startCall(callRetry, s)
			go w.runRetry(r.call)
		}
	}
}

func (w *worker) runRescan(c *call) {
	w.probe.Rescan(c.ctx, c)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endRetry(&w.devices.rescan)
	w.setTimer()
}

// runRetry only tests the device. If it passes, the shared probe resumes reading the device.
func (w *worker) runRetry(c *call) {
	s := c.slot
	reading, err := s.source.Read(c.ctx, c)
	outage := reading.Device.Outage
	if err != nil {
		outage = asFailure(err).Outage
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.setTimer()
	switch {
	case !w.endRetry(&s.retry), !s.quarantined:
	case errors.Is(err, backend.ErrSkipped):
		// A device that was only isolated, and has not failed, must not stay unread.
		if s.outage.Reason == device.ReasonNone {
			s.quarantined = false
			w.ReadNow()
		}
	case outage.Reason == device.ReasonNone, reading.Hidden:
		s.quarantined = false
		// The device keeps its outage until the shared probe reads it, but its silence stops growing.
		s.awaitingSharedRead = true
		w.ReadNow()
	default:
		w.slotFailed(s, outage, c.startedAt)
	}
}

// endRetry schedules the next attempt, and reports whether this attempt's result is still wanted.
func (w *worker) endRetry(r *retry) bool {
	wanted := w.endCall(r.call)
	r.call = nil
	if !r.due.IsZero() {
		r.schedule(w.firstRetryDelay())
	}
	return wanted
}
