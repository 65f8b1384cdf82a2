package runner

import (
	"errors"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// maxSlotWait is the longest that one slot's readings wait for another's, to be reported together.
const maxSlotWait = 250 * time.Millisecond

// readSlotsConcurrently reads each slot on a goroutine of its own. A slow slot is reported by itself later.
func (w *worker) readSlotsConcurrently() {
	w.mu.Lock()
	done := make(chan struct{}, len(w.devices.slots))
	started := 0
	for _, s := range w.devices.slots {
		if s.source == nil || s.call != nil || s.excluded {
			continue
		}
		c := w.startCall(callSlot, s)
		if c == nil {
			break
		}
		started++
		go func() {
			reading, err := s.source.Read(c.ctx, c)
			w.concurrentReadEnded(c, &reading, err)
			done <- struct{}{}
		}()
	}
	w.mu.Unlock()
	if started == 0 {
		return
	}
	limit := time.NewTimer(min(w.settings.Interval/4, maxSlotWait))
	defer limit.Stop()
	for range started {
		select {
		case <-done:
		case <-limit.C:
			return
		}
	}
}

func (w *worker) concurrentReadEnded(c *call, reading *backend.Reading, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch wanted := w.endCall(c); {
	case c.overdue:
		// What it read before it blocked is stale. It has answered, so the next read decides.
		c.slot.clearOutage()
	case !wanted, errors.Is(err, backend.ErrSkipped):
	case err != nil:
		w.slotFailed(c.slot, asFailure(err).Outage, c.startedAt)
	default:
		w.slotAnswered(c, reading)
	}
	if !w.reading {
		signal(w.reportDue)
	}
}
