//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/hungmount"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// hasProblem reports whether the collector lists a problem of the kind.
func (s *testHost) hasProblem(kind client.ProblemKind) bool {
	devices, _ := s.api.Health(s.tb.Context())
	return slices.ContainsFunc(devices.Problems, func(problem client.Problem) bool { return problem.Kind == kind })
}

func TestHungFilesCauseNoFaultAndHideNoCrash(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	mount := hungmount.New(t)
	for _, name := range []string{"pid", "log"} {
		require.NoError(t, os.Symlink(s.path(name), mount.Direct+"/"+name))
	}
	s.startWorker()
	c := s.watch(strings.ReplaceAll(trainer(""), "DIR", mount.Path))
	s.awaitState("trainer", watchdog.StateActive)
	mount.Hang()
	eventually(t, func() bool { return s.hasProblem(client.ProblemUnreadable) })
	s.awaitState("trainer", watchdog.StateUnknown)
	time.Sleep(stall)
	s.expect()

	s.signal(syscall.SIGKILL)
	s.expect("fault crash")
	c.end(syscall.SIGTERM)
	assert.True(t, c.ProcessState.Success(), "blocked reads do not keep the collector from stopping")
}

func TestLimitOnOpenFilesCausesNoFaultAndHidesNoCrash(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(server.Close)
	pid := s.startWorker()
	c := s.watch(fmt.Sprintf(`{id: server, http: {url: %q}, heartbeat_timeout: %v, startup_grace: 0s},
		{id: reporter, heartbeat_timeout: %[2]v, startup_grace: 0s},
		{id: trainer, process: {pid_file: DIR/pid}, poll_interval: 100ms}`, server.URL, 2*stall))
	s.Next(fmt.Sprint("process-", pid), 1)
	heartbeat := func() {
		_, err := s.api.Heartbeat(t.Context(), "reporter", client.Heartbeat{})
		require.NoError(t, err)
	}
	heartbeat()
	var limit unix.Rlimit
	require.NoError(t, unix.Prlimit(c.Process.Pid, unix.RLIMIT_NOFILE, nil, &limit))
	require.NoError(t, unix.Prlimit(c.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}, nil))
	time.Sleep(3 * stall)
	s.expect()
	// These use connections that are already open.
	assert.True(t, s.hasProblem(client.ProblemLimit))
	s.signal(syscall.SIGKILL)
	s.expect("fault crash")

	require.NoError(t, unix.Prlimit(c.Process.Pid, unix.RLIMIT_NOFILE, &limit, nil))
	eventually(t, func() bool {
		heartbeat()
		return !s.hasProblem(client.ProblemLimit)
	})
	s.expect("fault crash")
}

func TestIdleServerWithOldGaugesDoesNotStall(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	var promptTokens atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			promptTokens.Add(1)
		}
		fmt.Fprintf(w, "vllm:num_requests_running 106\nvllm:generation_tokens_total 0\nvllm:prompt_tokens_total %d\n", promptTokens.Load())
	}))
	t.Cleanup(server.Close)
	s.runExample("vllm", "VLLM_URL="+server.URL)
	eventually(t, func() bool { return s.stats("vllm").Progress >= 4 })
	s.expect()
}

func TestLimitOnFileSizeDoesNotBlameTheWrongGPUForACrash(t *testing.T) {
	t.Parallel()
	n := newFleetNode(t, "node-1", nvmltest.H100s(2)...)
	c := n.start(nil)
	n.Next(gpu1, 2)
	require.NoError(t, unix.Prlimit(telemetrytest.Probes(t, c.Process.Pid)[0], unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
	n.Next(gpu1, 2)
	require.NoError(t, n.driver.Add("1 GetTemperature !crash"))
	assert.Equal(t, gpu1, n.AwaitEvents("watchdog.fault", 1)[0].Attributes["hw.id"])
}
