package progress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// testRequest is sent once in each period with pending work and no progress. Its response is
// not progress: a server that works shows that in its counters, or corrects its gauges.
type testRequest struct {
	page  *Page
	body  string
	after time.Duration

	// The current period began at since, with this total.
	since time.Time
	total uint64
	sent  bool
	// err is why the request of the current period failed.
	err error
}

// sendIfDue takes the result of each read, and reports whether it has sent the request successfully.
func (r *testRequest) sendIfDue(ctx context.Context, result Progress) bool {
	if r.since.IsZero() || result.Total != r.total || result.Work != watchdog.WorkPending {
		*r = testRequest{page: r.page, body: r.body, after: r.after, since: time.Now(), total: result.Total}
	}
	if r.sent || time.Since(r.since) < r.after {
		return false
	}
	r.err = r.page.fetch(ctx, r.body, func(response *http.Response) error {
		_, err := io.CopyN(io.Discard, response.Body, maxPageSize)
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	_, limitReached := host.OwnLimit(r.err)
	r.sent = !limitReached
	if r.err == nil {
		return true
	}
	r.err = fmt.Errorf("test_request failed: %w", r.err)
	if ctx.Err() != nil {
		// A server that has stalled does not answer. That is not a problem of the collector.
		r.err = nil
	}
	return false
}
