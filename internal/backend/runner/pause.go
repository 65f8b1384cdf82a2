package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// cancelTimeout is how long a pause or shutdown waits for cancelled calls to end their probes.
const cancelTimeout = 500 * time.Millisecond

// Pauser is who pauses the backends. Neither can end the other's pause.
type Pauser uint8

// The pausers.
const (
	Operator Pauser = iota
	Recovery
)

// pauses holds the time at which each pauser's pause ends.
type pauses struct {
	mu    sync.Mutex
	until map[Pauser]time.Time
	// expiry fires when the last pause ends.
	expiry *time.Timer
}

// Pause stops reading the GPUs, and returns once they are no longer held open. An open handle
// blocks a reset, a change of MIG layout and the unloading of the driver.
func (r *Runner) Pause(_ context.Context, who Pauser, duration time.Duration) error {
	r.pauses.mu.Lock()
	defer r.pauses.mu.Unlock()
	r.pauses.until[who] = time.Now().Add(duration)
	var errs []error
	for _, w := range r.workers {
		if _, ok := w.backend.(backend.Pausable); ok {
			errs = append(errs, w.pause())
		}
	}
	r.resumeIfNoPauseIsLeft()
	return errors.Join(errs...)
}

// Resume ends one pauser's pause. Reading starts again when no pause is left.
func (r *Runner) Resume(_ context.Context, who Pauser) error {
	r.pauses.mu.Lock()
	defer r.pauses.mu.Unlock()
	delete(r.pauses.until, who)
	r.resumeIfNoPauseIsLeft()
	return nil
}

func (r *Runner) resumeIfNoPauseIsLeft() {
	if r.pauses.expiry != nil {
		r.pauses.expiry.Stop()
	}
	var left time.Duration
	for _, until := range r.pauses.until {
		left = max(left, time.Until(until))
	}
	if left <= 0 {
		for _, w := range r.workers {
			w.resume()
		}
		return
	}
	r.pauses.expiry = time.AfterFunc(left, func() {
		r.pauses.mu.Lock()
		defer r.pauses.mu.Unlock()
		r.resumeIfNoPauseIsLeft()
	})
}

func (w *worker) pause() error {
	err := w.suspend()
	w.report()
	return err
}

// suspend cancels every call, and tells the backend to close its devices.
func (w *worker) suspend() error {
	w.mu.Lock()
	w.suspended = true
	w.setFailure(health.Outage{Reason: device.ReasonPaused})
	for c := range w.calls {
		c.abandoned = true
		c.cancel(nil)
	}
	for _, query := range w.batches.pidQueries {
		close(query)
	}
	w.batches.pidQueries = nil
	w.mu.Unlock()

	pausable, ok := w.backend.(backend.Pausable)
	if !ok {
		return nil
	}
	for start := time.Now(); w.hasCancellableCall() && time.Since(start) < cancelTimeout; {
		time.Sleep(time.Millisecond)
	}
	return pausable.Release()
}

// hasCancellableCall ignores the reads of files in a slot, which cannot be cancelled.
func (w *worker) hasCancellableCall() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for c := range w.calls {
		if c.kind != callSlot {
			return true
		}
	}
	return false
}

// resume starts a read. The devices stay "paused" until that read has listed them.
func (w *worker) resume() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.suspended || w.stopped {
		return
	}
	w.suspended = false
	w.batches.restarting = false
	w.status.retryAt = time.Time{}
	w.setTimer()
	w.ReadNow()
}

func (w *worker) shutDown() {
	w.mu.Lock()
	w.stopped = true
	target := w.batches.target
	w.mu.Unlock()
	if target != nil {
		target.Unregister()
	}
	_ = w.suspend() // A probe that is stuck in the driver dies with this process.
}
