package opencl

import (
	"context"
	"errors"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
)

var _ backend.Holder = (*Backend)(nil)

// Pause implements [backend.Holder]. A probe opens every GPU, which would block a reset.
func (b *Backend) Pause(ctx context.Context, who backend.Pauser, lasts time.Duration) error {
	var stuck bool
	err := b.commands.Do(ctx, func() {
		b.pauses[who] = time.Now().Add(lasts)
		probing := b.answers != nil
		b.stopProbe()
		b.take(failed(device.ReasonPaused, ""), 0)
		stuck = probing && !probe.AllGone()
	})
	if stuck {
		return errors.New("a probe is stuck in an OpenCL driver, and may still hold a GPU")
	}
	return err
}

// Resume implements [backend.Holder].
func (b *Backend) Resume(ctx context.Context, who backend.Pauser) error {
	return b.commands.Do(ctx, func() {
		if time.Now().Before(b.pauses[who]) {
			delete(b.pauses, who)
			b.probeDue.Reset(0)
		}
	})
}

// Forget implements [backend.Holder].
func (b *Backend) Forget(ctx context.Context, id string) error {
	return b.commands.Do(ctx, func() { delete(b.known, id) })
}

// Occupants implements [backend.Holder]. OpenCL does not say what runs on a device.
func (*Backend) Occupants(context.Context) (map[string][]int32, error) { return nil, nil }
