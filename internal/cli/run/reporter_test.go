//go:build unix

package run

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/locate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// fakeCollector logs each request. It refuses to follow the caller's process, and reports a tripped breaker.
func fakeCollector(t *testing.T) (socket string, requests *lockedBuffer) {
	// A socket's path must be short.
	dir, err := os.MkdirTemp("", "run")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket = dir + "/api.sock"
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	requests = &lockedBuffer{}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if requests.String() == "" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(requests, "%s %s\n", r.Method, body)
		fmt.Fprint(w, `{"breaker": {"tripped": true}}`)
	})}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	t.Cleanup(func() { server.Close() })
	return socket, requests
}

func TestReporterSendsAnEpisodeWithItsRestartsAndNoProgressUntilTheRecovery(t *testing.T) {
	socket, requests := fakeCollector(t)
	dog := watchdog.New()
	defer dog.Close()
	target, err := dog.Register(watchdog.Config{ID: "job"})
	require.NoError(t, err)
	target.Activity(5)

	r := newReporter(&Config{ID: "job", StallTimeout: time.Minute, Sockets: locate.Sockets{socket}}, nil)
	r.report(t.Context(), target)
	r.reportChange(t.Context(), target, watchdog.EventFault)
	target.Activity(2)
	r.report(t.Context(), target)
	r.reportChange(t.Context(), target, watchdog.EventRestart)
	r.reportChange(t.Context(), target, watchdog.EventRecovery)
	defer r.collector.Close()
	assert.Equal(t, `PUT {"stall_timeout":"1m0s","startup_grace":"30s","self":true}
PUT {"stall_timeout":"1m0s","startup_grace":"30s"}
POST {"progress":0}
POST {"progress":5,"pending":true,"quiet_for":"30s"}
POST {"progress":5,"pending":true,"quiet_for":"30s","error":"stall"}
POST {"progress":5,"pending":true,"quiet_for":"30s"}
POST {"progress":5,"pending":true,"quiet_for":"30s","restarted":true}
POST {"progress":7,"pending":true,"quiet_for":"30s"}
`, requests.String())
	assert.True(t, r.tripped.Load())
}

func TestMissingCollectorIsReportedOnceAndOnlyIfItsSocketWasNamed(t *testing.T) {
	for named, want := range map[bool]string{false: "^$", true: "^[^\n]*Cannot report to a collector[^\n]*\n$"} {
		var printed lockedBuffer
		messages := newMessages(&printed)
		r := newReporter(&Config{Sockets: locate.Sockets{t.TempDir() + "/none"}, SocketNamed: named}, messages)
		r.report(t.Context(), nil)
		r.report(t.Context(), nil)
		messages.close()
		assert.Regexp(t, want, printed.String())
	}
}

func TestHungReportDelaysTheExitOnlyByTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReporter(&Config{}, nil)
		r.done = make(chan struct{})
		began := time.Now()
		r.finish(0)
		assert.Equal(t, 250*time.Millisecond, time.Since(began))
	})
}
