package supervisor

import (
	"context"
	"errors"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
)

// Source is a file or a page that shows a workload's progress.
type Source interface {
	Read(ctx context.Context) (progress.Progress, error)
}

var errSourceTimeout = errors.New("reading the progress source timed out")

// asyncSource reads a source on a separate goroutine, one read at a time. A hung
// file system then blocks only that goroutine, and does not hide the process's exit.
type asyncSource struct {
	source Source
	// pending receives the result of the current read. It is nil when the result has been taken.
	pending chan readResult
}

type readResult struct {
	progress progress.Progress
	err      error
}

func newAsyncSource(source Source) *asyncSource {
	if source == nil {
		return nil
	}
	return &asyncSource{source: source}
}

// start begins a read, unless the previous one is still blocked. It does nothing on a nil receiver.
func (s *asyncSource) start(ctx context.Context) {
	if s == nil {
		return
	}
	// A result that arrived too late for the previous poll is out of date, and is dropped.
	if s.pending != nil && len(s.pending) == 0 {
		return
	}
	result := make(chan readResult, 1)
	s.pending = result
	go func() {
		progress, err := s.source.Read(ctx)
		result <- readResult{progress, err}
	}()
}

func (s *asyncSource) wait(ctx context.Context) (progress.Progress, error) {
	// A result that is ready is used even if another source has used up the time.
	if len(s.pending) > 0 {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case result := <-s.pending:
		s.pending = nil
		return result.progress, result.err
	case <-ctx.Done():
		return progress.Progress{}, errSourceTimeout
	}
}
