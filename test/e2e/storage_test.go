//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestAttemptLimitHoldsAcrossCollectorRestarts(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.touch("broken")
	target := "{id: t, process: {pid_file: DIR/pid}, startup_grace: 0s, restart: {command: [sh, DIR/restart.sh], delay: 400ms}}"
	for attempt := 1; attempt <= 3; attempt++ {
		c := s.watch(target, withStorage)
		eventually(t, func() bool { return len(s.lines("restarts")) == attempt })
		c.end(syscall.SIGKILL)
	}
	c := s.watch(target, withStorage)
	s.awaitState("t", watchdog.StateFailed)
	s.AwaitEvents("watchdog.permanent_failure", 1)
	c.end(syscall.SIGKILL)

	s.watch(target, withStorage)
	s.Next("", 20)
	assert.Equal(t, watchdog.StateFailed, s.stats("t").State)
	assert.Len(t, s.lines("restarts"), 3)
	assert.Equal(t, []string{"fault crash", "permanent_failure crash"}, slices.DeleteFunc(s.watchdogEvents(), func(line string) bool { return line == "restart crash" }))
}

func TestStoredFaultThatHasEndedCausesNoRestart(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.startWorker()
	slow := trainer(strings.Replace(restarts, "50ms", "2s", 1))
	c := s.watch(slow, withStorage)
	s.touch("hang")
	s.expect("fault stall")
	c.end(syscall.SIGKILL)

	s.remove("hang")
	s.watch(slow, withStorage)
	s.expect("fault stall", "recovery stall")
	s.Next("", 25)
	assert.Empty(t, s.lines("restarts"))
	assert.Equal(t, s.Events("watchdog.fault")[0].Attributes["device_health.incident.id"], s.Events("watchdog.recovery")[0].Attributes["device_health.incident.id"])
}

func TestTripsAndRegistrationsSurviveAKillOrReload(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		layers []string
		signal syscall.Signal
	}{"a kill, with storage": {[]string{withStorage}, syscall.SIGKILL}, "a reload, without": {nil, syscall.SIGHUP}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			pid := s.startWorker()
			collector := s.watch(trainer(restarts), c.layers...)
			require.NoError(t, s.api.Register(t.Context(), "job", client.Registration{PID: int32(pid)}))
			require.NoError(t, s.api.Trip(t.Context(), "trainer", "new driver"))
			before := s.stats("trainer").Registered

			require.NoError(t, collector.Process.Signal(c.signal))
			if c.signal == syscall.SIGKILL {
				<-collector.exited
				s.watch(trainer(restarts), c.layers...)
			}
			eventually(t, func() bool { return s.stats("trainer").Registered.After(before) })
			assert.Equal(t, watchdog.Breaker{State: watchdog.BreakerOpen, Reason: "new driver", Tripped: true}, s.stats("trainer").Breaker)
			s.awaitState("trainer", watchdog.StateActive)

			s.signal(syscall.SIGKILL)
			s.AwaitEvents("watchdog.fault", 1)
			// The job has a fault if the kernel gives its exit status. Otherwise it finishes with an unknown outcome.
			eventually(t, func() bool {
				return slices.ContainsFunc(s.Events(""), func(e telemetrytest.Event) bool {
					return e.Attributes["device_health.target.id"] == "job" && e.Attributes["user.id"] == strconv.Itoa(os.Getuid())
				})
			})
			s.Next("", 5)
			assert.Empty(t, s.lines("restarts"))
		})
	}
}

func TestEveryEventArrivesInOrderThroughAnOutageAndAKill(t *testing.T) {
	t.Parallel()
	// The outage lasts a minute, which is longer than any of the exporter's own timeouts.
	const half, episodes = 30 * time.Second, 10
	s := newTestHost(t)
	endpoint := freeAddress(t)
	start := func() *program {
		command := exec.Command(binary, "--config", repository+"/examples/durable.yaml", "--config", repository+"/examples/training/receiver.yaml",
			"--config", "yaml:{service: {telemetry: {metrics: {level: none}}}, receivers: {device_health: {kernel_log: {enabled: false}}}}")
		command.Env = append(os.Environ(), "STATE_DIR="+s.dir, "OTLP_ENDPOINT="+endpoint, "DEVICEHEALTH_SOCKET="+s.path("api.sock"))
		return s.ready(run(t, command))
	}
	faultAndRecover := func() {
		for range episodes {
			for _, beat := range []client.Heartbeat{{Error: new(watchdog.FaultOutOfMemory)}, {}} {
				_, err := s.api.Heartbeat(t.Context(), "job", beat)
				require.NoError(t, err)
				time.Sleep(half / episodes / 2)
			}
		}
	}

	c := start()
	require.NoError(t, s.api.Register(t.Context(), "job", client.Registration{}))
	require.NoError(t, s.api.Trip(t.Context(), "job", "prevents automatic breaker events"))
	faultAndRecover()
	c.end(syscall.SIGKILL)
	start()
	faultAndRecover()

	listener, err := net.Listen("tcp", endpoint)
	require.NoError(t, err)
	backend := telemetrytest.NewRecorder(t)
	serveOTLPOn(t, listener, backend)
	s.Recorder = backend
	want := []string{"breaker open"}
	for range 2 * episodes {
		want = append(want, "fault out_of_memory", "recovery out_of_memory")
	}
	s.expect(want...)

	var uids []string
	for _, e := range backend.Events("") {
		uid := e.Attributes["log.record.uid"]
		if !slices.Contains(uids, uid) {
			uids = append(uids, uid)
		}
		assert.Equal(t, fmt.Sprint(slices.Index(uids, uid)+1), e.Attributes["device_health.event.sequence"])
	}
}
