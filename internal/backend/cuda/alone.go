package cuda

import (
	"context"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// secondReadGap separates the two reads of a retry, so that the second makes the calls that compare it with the first.
const secondReadGap = 110 * time.Millisecond

// readAlone reads one GPU with a probe of its own, where a hang or a crash costs the other GPUs
// nothing. It makes every call that the shared probe would, because any of them may be the one that fails.
func (b *Backend) readAlone(ctx context.Context, progress backend.Progress, g *gpu) (backend.Reading, error) {
	p, count, failure := b.connect(ctx, progress, g.Name, maxStuckOwn)
	if failure != nil {
		if failure.Reason == device.ReasonUnresponsive {
			return backend.Reading{}, failure
		}
		// That says nothing about this GPU.
		return backend.Reading{}, backend.ErrSkipped
	}
	defer p.Wait()
	defer p.Kill()
	if b.checkCount(count) {
		return backend.Reading{}, backend.ErrSkipped
	}

	progress.Allow(b.settings.Timeout)
	sample, attachTime, err := b.sampleAlone(ctx, progress, p, g.index)
	if err == nil && sample.Failure.Reason == device.ReasonNone {
		time.Sleep(secondReadGap)
		progress.Answered()
		sample, _, err = b.sampleAlone(ctx, progress, p, g.index)
	}
	if err != nil {
		return backend.Reading{}, err
	}
	if sample.Failure.Reason == device.ReasonNone {
		b.passedAlone(g, attachTime)
	}
	return toReading(sample, false), nil
}

// sampleAlone also returns how long the GPU took to open, if this was its first read.
func (b *Backend) sampleAlone(ctx context.Context, progress backend.Progress, p nvmlProbe, index int) (_ *wire.Sample, attachTime time.Duration, _ error) {
	askedAt := time.Now()
	p.Send(b.request([]int{index}, false))
	for {
		message, failure := receive(ctx, p)
		switch {
		case failure != nil && failure.Reason != device.ReasonUnresponsive:
			return nil, 0, backend.ErrSkipped
		case failure != nil:
			return nil, 0, failure
		case message.Sample != nil:
			return message.Sample, attachTime, nil
		case message.Attached != nil:
			attachTime = time.Since(askedAt)
			progress.Answered()
		case message.Alert == nil:
			progress.Answered()
		}
	}
}

func (b *Backend) passedAlone(g *gpu, attachTime time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	g.slowToAttach = attachTime > b.settings.Timeout/2
	if b.shared != nil && b.shared.failing[g.index] {
		b.replaceShared()
	}
}

// Rescan implements [backend.ProbeBackend].
func (b *Backend) Rescan(ctx context.Context, progress backend.Progress) {
	if p, count, failure := b.connect(ctx, progress, "nvidia-rescan", maxStuckOwn); failure == nil {
		p.Kill()
		p.Wait()
		b.checkCount(count)
	}
}

// checkCount replaces the shared probe if a new probe lists another number of GPUs, and reports whether it does.
func (b *Backend) checkCount(count int) (changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	changed = count != len(b.gpus)
	if changed && b.shared != nil {
		b.replaceShared()
	}
	return changed
}

func (b *Backend) replaceShared() {
	b.shared.outdated.Store(true)
	b.listener.ReadNow()
}
