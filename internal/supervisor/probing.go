package supervisor

import (
	"context"
	"errors"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
)

// probing reads a source on a goroutine of its own, so that a hung file system
// costs one goroutine, and does not hide the process's exit.
type probing struct {
	read func(context.Context) (progress.Progress, error)
	// pending is the last read's result, until it is taken.
	pending chan reading
}

type reading struct {
	progress.Progress
	err error
}

var errBlocked = errors.New("the source does not answer")

func (p *probing) start(ctx context.Context) {
	if p == nil {
		return
	}
	select {
	case <-p.pending:
		// It came too late for its own look, and is stale.
		p.pending = nil
	default:
	}
	if p.pending == nil {
		result := make(chan reading, 1)
		p.pending = result
		go func() {
			progress, err := p.read(ctx)
			result <- reading{progress, err}
		}()
	}
}

func (p *probing) await(ctx context.Context) reading {
	// A result that is there counts, even if another source has used up the time.
	if len(p.pending) > 0 {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case result := <-p.pending:
		p.pending = nil
		return result
	case <-ctx.Done():
		return reading{err: errBlocked}
	}
}
