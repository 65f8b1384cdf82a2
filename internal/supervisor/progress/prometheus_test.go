package progress

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func servePrometheus(t *testing.T, handler http.HandlerFunc, metric Series, pending ...Series) *Prometheus {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	p, err := NewPrometheus(t.Context(), &PrometheusConfig{PageConfig: PageConfig{URL: server.URL}, Metric: metric, PendingMetrics: pending}, time.Minute)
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
		{page: "done_count{model=\"a\"} NaN\n" + idle, want: Progress{5, watchdog.WorkUnknown}, err: `done_count has the value "NaN"`},
		{page: "done_count{model=\"a\"} 2\nwaiting 0\n", want: Progress{7, watchdog.WorkUnknown}, err: "no value for running"},
		{page: "done_count{model=\"a} 3\n" + idle, want: Progress{7, watchdog.WorkUnknown}, err: "a line of done_count is not in the Prometheus text format"},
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
		require.ErrorContains(t, err, "the page is over 16 MiB")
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
		page, err := NewPage(t.Context(), p.page.config)
		require.NoError(t, err)
		_, err = page.Read(t.Context())
		assert.Equal(t, healthy, err == nil, status)
	}
	assert.EqualValues(t, 4, requests.Load())
}

func TestOnlyTheSelectedSeriesMustBeReadable(t *testing.T) {
	var count atomic.Int64
	p := servePrometheus(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `done{model="a",note="} # \""} %d 1700000000.5 # {trace_id="1"} 1
done{model="b"} NaN # {trace_id="2"} 1
done_bucket{le="1"} 3 # {trace_id="3"} 0.5
done_more this is no number
# EOF
`, count.Add(5))
	}, `done{model="a"}`)
	for _, want := range []uint64{0, 5} {
		progress, err := p.Read(t.Context())
		require.NoError(t, err)
		assert.Equal(t, Progress{Total: want}, progress)
	}
}

func TestMetricsFollowARedirectOnlyToTheSameServer(t *testing.T) {
	var otherRequests atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { otherRequests.Add(1) }))
	defer other.Close()
	read := func(location string) error {
		_, err := servePrometheus(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/metrics/" {
				http.Redirect(w, r, location, http.StatusTemporaryRedirect)
				return
			}
			_, _ = io.WriteString(w, "done 1\n")
		}, "done").Read(t.Context())
		return err
	}
	require.NoError(t, read("/metrics/"))
	require.ErrorContains(t, read("/loop"), "redirects to")
	require.ErrorContains(t, read(other.URL+"/metrics/"), "redirects to "+other.URL)
	assert.Zero(t, otherRequests.Load())
}

func TestRefusedCredentialsAreOurProblemAndAreNotShown(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	page, err := NewPage(t.Context(), &PageConfig{URL: strings.Replace(server.URL, "//", "//secret:secret@", 1) + "/health?key=secret"})
	require.NoError(t, err)
	_, refused := page.Read(t.Context())
	require.ErrorIs(t, refused, os.ErrPermission)
	server.Close()
	_, down := page.Read(t.Context())
	require.ErrorContains(t, down, server.URL+"/health")
	assert.NotContains(t, refused.Error()+down.Error(), "secret")
}

func TestRequestIsSentOnceForEachPeriodWithNoProgress(t *testing.T) {
	for name, c := range map[string]struct {
		works    bool
		status   int
		total    uint64
		requests int64
	}{
		"gauges that are out of date":    {works: true, status: http.StatusOK, total: 3, requests: 3},
		"an answer, but no work is done": {status: http.StatusOK, requests: 1},
		"a request that is refused":      {status: http.StatusNotFound, requests: 1},
	} {
		var tokens, requests atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				fmt.Fprintf(w, "prompt %d\nrunning 106\n", tokens.Load())
				return
			}
			body, _ := io.ReadAll(r.Body)
			assert.JSONEq(t, `{"n": 1}`, string(body))
			requests.Add(1)
			if c.works {
				tokens.Add(1)
			}
			w.WriteHeader(c.status)
		}))
		defer server.Close()
		page := PageConfig{URL: server.URL}
		p, err := NewPrometheus(t.Context(), &PrometheusConfig{
			PageConfig: page, Metrics: []Series{"generated", "prompt"}, PendingMetrics: []Series{"running"},
			TestRequest: configoptional.Some(RequestConfig{PageConfig: page, Body: `{"n": 1}`}),
		}, 0)
		require.NoError(t, err)
		var progress Progress
		for range 3 {
			progress, err = p.Read(t.Context())
		}
		assert.Equal(t, Progress{c.total, watchdog.WorkPending}, progress, name)
		assert.Equal(t, c.requests, requests.Load(), name)
		assert.Equal(t, c.status != http.StatusOK, err != nil, name)
	}
}
