package supervisor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const gpuPoll = 250 * time.Millisecond

// restart is the watchdog's restart callback.
func (t *target) restart(ctx context.Context, attempt *watchdog.Attempt) (err error) {
	config := t.config.Restart.Get()
	// Stored first, so that a collector that dies of it does not try for ever.
	t.registry.Store.Flush(state.AttemptPatience)
	if held := t.holdBack(); held != nil {
		return held
	}

	if config.Stop {
		pids, err := t.process.Stop(ctx, config.StopTimeout)
		if err != nil {
			return err
		}
		err = t.awaitGPUsLeft(ctx, pids, config.Timeout)
		// All that can take minutes.
		if held := t.holdBack(); held != nil && len(config.Command) > 0 {
			t.noteHalted()
			return held
		}
		if err != nil {
			return err
		}
	}
	if len(config.Command) > 0 {
		attempt.Command, err = t.runner.Run(ctx, config.Command, config.Timeout)
	}
	return err
}

// holdBack postpones a restart that must not go on now.
func (t *target) holdBack() error {
	if t.watched.Breaker().State == watchdog.BreakerOpen {
		return fmt.Errorf("%w: the breaker is open", watchdog.ErrPostponed)
	}
	if why := unfit(t.config.Devices, t.registry.Devices.Latest()); why != "" {
		return fmt.Errorf("%w: %s", watchdog.ErrPostponed, why)
	}
	return nil
}

func (t *target) noteHalted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.halted = true
	t.registry.Store.Record(t.key, func(kept *state.Target) { kept.Halted = true })
}

// awaitGPUsLeft waits until the driver has taken back what some dead processes
// held, or their successor would run out of memory.
func (t *target) awaitGPUsLeft(ctx context.Context, pids []int32, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for problem := error(nil); len(pids) > 0; {
		occupants, err := t.registry.Devices.Occupants(ctx)
		if err != nil {
			// A driver that does not answer is no evidence that they are still there.
			return problem
		}
		problem = nil
		for id, held := range occupants {
			if i := slices.IndexFunc(held, func(pid int32) bool { return slices.Contains(pids, pid) }); i >= 0 {
				problem = fmt.Errorf("process %d has not left %s in %v", held[i], id, timeout)
			}
		}
		if problem == nil {
			return nil
		}
		select {
		case <-time.After(gpuPoll):
		case <-ctx.Done():
			return problem
		}
	}
	return nil
}
