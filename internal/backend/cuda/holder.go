package cuda

import (
	"context"
	"errors"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
)

var _ backend.Holder = (*Backend)(nil)

// Pause implements [backend.Holder]. An open NVML handle blocks a reset, a change
// of MIG layout and the unloading of the driver.
func (b *Backend) Pause(ctx context.Context, who backend.Pauser, lasts time.Duration) error {
	var gone bool
	err := b.commands.Do(ctx, func() {
		b.pauses[who], gone = time.Now().Add(lasts), b.letGo()
		b.resume()
		b.problem = backend.Outage{Reason: device.ReasonPaused}
		if b.presence == backend.Up {
			b.presence = backend.Down
		}
		b.readIfWanted()
	})
	if err == nil && !gone {
		return errors.New("a probe is stuck in the driver, and may still hold a GPU")
	}
	return err
}

// letGo ends every probe, and reports whether they are all gone.
func (b *Backend) letGo() bool {
	p := b.probe
	b.stopProbe()
	if b.trial != nil {
		b.trial.cancel()
		<-b.trial.outcomes()
		b.trial = nil
	}
	if p != nil {
		p.Wait()
	}
	return probe.AllGone()
}

// Resume implements [backend.Holder].
func (b *Backend) Resume(ctx context.Context, who backend.Pauser) error {
	return b.commands.Do(ctx, func() {
		if _, paused := b.pauses[who]; paused {
			delete(b.pauses, who)
			b.resume()
		}
	})
}

// resume starts a probe if no pause is left, and otherwise waits for the last to run out.
func (b *Backend) resume() {
	if left := b.pauses.Left(); left > 0 {
		b.resumeDue.Reset(left)
		return
	}
	clear(b.pauses)
	b.resumeDue.Stop()
	b.startProbe()
}

// Forget implements [backend.Holder].
func (b *Backend) Forget(ctx context.Context, id string) error {
	return b.commands.Do(ctx, func() {
		b.inventory.forget(id)
		b.readIfWanted()
	})
}

// Occupants implements [backend.Holder], with a read of its own.
func (b *Backend) Occupants(ctx context.Context) (map[string][]int32, error) {
	answer := make(chan map[string][]int32, 1)
	err := b.commands.Do(ctx, func() {
		b.census = append(b.census, answer)
		if !b.ready {
			b.answerCensus(nil)
		} else if len(b.awaited) == 0 {
			b.read()
		}
	})
	if err != nil {
		return nil, err
	}
	select {
	case occupants := <-answer:
		return occupants, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// answerCensus answers those whose read has ended or, once there is no probe, everyone.
func (b *Backend) answerCensus(occupants map[string][]int32) {
	if !b.ready {
		b.census, b.counting = nil, append(b.counting, b.census...)
	}
	for _, answer := range b.counting {
		answer <- occupants
	}
	b.counting = nil
}
