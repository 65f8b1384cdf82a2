package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
)

// hungAfter is how long after its deadline a read counts as blocked in a file system.
const hungAfter = time.Second

// Source is a file or a page that shows a workload's progress.
type Source interface {
	Read(ctx context.Context) (progress.Progress, error)
	// String names the source in messages, which any user may read.
	String() string
}

// asyncSource reads a source on a separate goroutine, one read at a time. A read can
// last for several polls, so that a slow or hung source does not delay the other evidence.
type asyncSource struct {
	source Source
	// pending receives the result of the current read. It is nil when the result has been taken.
	pending  chan readResult
	deadline time.Time
	cancel   context.CancelFunc
}

type readResult struct {
	progress progress.Progress
	err      error
	// finished is false if the read is still in progress.
	finished bool
}

func newAsyncSource(source Source) *asyncSource {
	if source == nil {
		return nil
	}
	return &asyncSource{source: source}
}

// start begins a read, unless the previous one is still in progress. It does nothing on a nil receiver.
func (s *asyncSource) start(deadline time.Time) {
	if s == nil {
		return
	}
	if s.pending != nil {
		select {
		case <-s.pending:
			// A result that arrived between two polls may be from before an exit or a restart, and is dropped.
		default:
			return
		}
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	result := make(chan readResult, 1)
	s.pending = result
	s.deadline = deadline
	s.cancel = cancel
	go func() {
		defer cancel()
		progress, err := s.source.Read(ctx)
		result <- readResult{progress, err, true}
	}()
}

// wait returns when the read or the context ends. If the context is cancelled, the read is cancelled too.
func (s *asyncSource) wait(ctx context.Context) readResult {
	// A result that is ready is used even if another source has used up the time.
	if len(s.pending) > 0 {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case result := <-s.pending:
		s.pending = nil
		return result
	case <-ctx.Done():
	}
	switch overdue := time.Since(s.deadline); {
	case errors.Is(ctx.Err(), context.Canceled):
		s.cancel()
	case overdue >= hungAfter:
		return readResult{err: fmt.Errorf("cannot read %v: %w", s.source, host.ErrHung)}
	case overdue >= 0:
		return readResult{err: fmt.Errorf("reading %v timed out: it hangs, or is too slow to read", s.source)}
	}
	return readResult{err: errNotKnownYet}
}
