package drm

import (
	"context"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

var _ backend.Holder = (*Backend)(nil)

// change runs a function on Run's goroutine, and waits for the report that shows it.
func (b *Backend) change(ctx context.Context, apply func()) error {
	coming := make(chan chan struct{}, 1)
	command := func() {
		apply()
		b.gather()
		coming <- b.gathering
		b.collect()
	}
	select {
	case b.commands <- command:
	case <-b.stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-<-coming:
	case <-b.stopped:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// Pause implements [backend.Holder]. No file is open between reads, so it only has to stop them.
func (b *Backend) Pause(ctx context.Context, who backend.Pauser, lasts time.Duration) error {
	return b.change(ctx, func() { b.pauses[who] = time.Now().Add(lasts) })
}

// Resume implements [backend.Holder].
func (b *Backend) Resume(ctx context.Context, who backend.Pauser) error {
	return b.change(ctx, func() { delete(b.pauses, who) })
}

// Forget implements [backend.Holder].
func (b *Backend) Forget(ctx context.Context, id string) error {
	return b.change(ctx, func() {
		b.cards = slices.DeleteFunc(b.cards, func(c *card) bool { return c.identity.ID == id && c.node == nil })
	})
}

// Occupants implements [backend.Holder]. Sysfs does not say what runs on a card.
func (*Backend) Occupants(context.Context) (map[string][]int32, error) { return nil, nil }

// outage is why no card can be read.
func (b *Backend) outage() backend.Outage {
	if b.pauses.Left() > 0 {
		return backend.Outage{Reason: device.ReasonPaused}
	}
	return b.blind
}
