package progress

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func servePrometheus(t *testing.T, handler http.HandlerFunc, metric Series, pending ...Series) *Prometheus {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	p, err := NewPrometheus(t.Context(), &PrometheusConfig{PageConfig: PageConfig{URL: server.URL}, Metric: metric, PendingMetrics: pending})
	require.NoError(t, err)
	return p
}

func TestMatchingSeriesAreSummed(t *testing.T) {
	var page atomic.Pointer[string]
	p := servePrometheus(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, *page.Load()) }, `done_count{model="a"}`, "waiting", "running")
	const idle = "waiting 0\nrunning 0\n"
	for _, c := range []struct {
		page string
		want Progress
		err  string
	}{
		{page: "# TYPE done histogram\ndone_count{model=\"a\",rank=\"0\"} 5\ndone_count{model=\"a\",rank=\"1\"} 5\nnot a metric\n" + idle, want: Progress{0, watchdog.WorkNone}},
		{page: "done_count{model=\"a\"} 1.3e1\r\ndone_count{model=\"b\"} 99\ndone_count_more 1\nwaiting 0\nrunning 2", want: Progress{3, watchdog.WorkPending}},
		{page: "done_count{model=\"a\"} 13.25\n" + idle, want: Progress{4, watchdog.WorkNone}},
		{page: "done_count{model=\"a\"} 0\n" + idle, want: Progress{5, watchdog.WorkNone}},
		{page: "done_count{model=\"a\"} NaN\n" + idle, want: Progress{5, watchdog.WorkUnknown}, err: "no value for done_count"},
		{page: "done_count{model=\"a\"} 2\nwaiting 0\n", want: Progress{7, watchdog.WorkUnknown}, err: "no value for running"},
		{page: "done_count{model=\"a} 3\n" + idle, want: Progress{7, watchdog.WorkUnknown}, err: "text format parsing error"},
	} {
		page.Store(&c.page)
		progress, err := p.Read(t.Context())
		assert.Equal(t, c.want, progress, c.page)
		if c.err == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, c.err)
		}
	}
}

func TestPageIsBoundedInSizeAndTime(t *testing.T) {
	for _, piece := range []string{"other 1\n", "no end of line "} {
		_, err := servePrometheus(t, func(w http.ResponseWriter, _ *http.Request) {
			for more := strings.Repeat(piece, 10_000); ; {
				if _, err := io.WriteString(w, more); err != nil {
					return
				}
			}
		}, "done").Read(t.Context())
		require.EqualError(t, err, "the page is over 16 MiB")
	}

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	progress, err := servePrometheus(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "done 1\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}, "done").Read(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, watchdog.WorkUnknown, progress.Work)
}

func TestHealthCheckFailsOnAnErrorStatusAndFollowsNoRedirect(t *testing.T) {
	var requests atomic.Int64
	for status, healthy := range map[int]bool{200: true, 302: true, 404: false, 503: false} {
		p := servePrometheus(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		}, "done")
		_, err := p.page.Read(t.Context())
		assert.Equal(t, healthy, err == nil, status)
	}
	assert.EqualValues(t, 4, requests.Load())
}
