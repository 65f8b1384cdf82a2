//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestHarmlessEventsCauseNoFaultAndNoRestart(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(t *testing.T, s *testHost, c *program){
		"the workload is suspended": func(_ *testing.T, s *testHost, _ *program) {
			s.signal(syscall.SIGSTOP)
			time.Sleep(2 * stall)
			s.signal(syscall.SIGCONT)
		},
		"the collector is suspended while the workload pauses": func(t *testing.T, s *testHost, c *program) {
			require.NoError(t, c.Process.Signal(syscall.SIGSTOP))
			s.touch("hang")
			time.Sleep(3 * stall)
			require.NoError(t, c.Process.Signal(syscall.SIGCONT))
			time.Sleep(100 * time.Millisecond)
			s.remove("hang")
		},
		"the workload announces a checkpoint": func(t *testing.T, s *testHost, _ *program) {
			_, err := s.api.Heartbeat(t.Context(), "trainer", client.Heartbeat{QuietFor: new(client.Duration(4 * stall))})
			require.NoError(t, err)
			s.touch("hang")
			time.Sleep(2 * stall)
			s.remove("hang")
			eventually(t, func() bool { return s.stats("trainer").LongestGap > stall })
		},
		"the log cannot be read": func(t *testing.T, s *testHost, _ *program) {
			require.NoError(t, os.Symlink("log", s.path("loop")))
			require.NoError(t, os.Rename(s.path("loop"), s.path("log")))
			s.awaitState("trainer", watchdog.StateUnknown)
			time.Sleep(2 * stall)
			s.remove("log")
		},
		"the log is rotated and truncated": func(t *testing.T, s *testHost, _ *program) {
			for range 4 {
				require.NoError(t, os.Rename(s.path("log"), s.path("log.1")))
				time.Sleep(stall / 4)
				require.NoError(t, os.Truncate(s.path("log"), 0))
				time.Sleep(stall / 4)
			}
		},
		"the modification times are set back": func(t *testing.T, s *testHost, _ *program) {
			for range 20 {
				past := time.Now().Add(-time.Hour)
				require.NoError(t, os.Chtimes(s.path("log"), past, past))
				require.NoError(t, os.Chtimes(s.path("pid"), past, past))
				time.Sleep(stall / 10)
			}
		},
		"the collector reloads": func(t *testing.T, s *testHost, c *program) {
			before := s.stats("trainer").Registered
			require.NoError(t, c.Process.Signal(syscall.SIGHUP))
			eventually(t, func() bool { return s.stats("trainer").Registered.After(before) })
		},
		"the collector is killed": func(_ *testing.T, s *testHost, c *program) {
			c.end(syscall.SIGKILL)
			time.Sleep(2 * stall)
			s.watch(trainer(restarts), withStorage)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			pid := s.startWorker()
			c := s.watch(trainer(restarts), withStorage)
			time.Sleep(stall)
			disturb(t, s, c)
			time.Sleep(stall + stall/2)
			s.awaitState("trainer", watchdog.StateActive)
			s.expect()
			assert.False(t, processExited(pid))
			assert.Empty(t, s.lines("restarts"))
		})
	}
}

func TestPauseAfterEarlyOutputIsCoveredByTheStartupGrace(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.watch(strings.Replace(trainer(restarts), fmt.Sprint("startup_grace: ", stall), "startup_grace: 1m", 1))
	s.startWorker()
	eventually(t, func() bool { return s.stats("trainer").Progress > 0 })
	s.touch("hang")
	time.Sleep(2 * stall)
	s.expect()
}

func TestEndedJobIsRestartedOnlyIfItFailed(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.watch(trainer(restarts + ", kind: job"))
	time.Sleep(2 * stall)
	s.expect()

	run(t, exec.Command("sh", "-c", `echo $$ >"$0/pid"; until [ -e "$0/done" ]; do echo step 1 >>"$0/log"; sleep 0.05; done`, s.dir))
	s.awaitState("trainer", watchdog.StateActive)
	s.touch("done")
	s.expect("finished")
	assert.Equal(t, "Target trainer finished: exit status 0.", s.Events("")[0].Body)
	time.Sleep(2 * stall)
	assert.Empty(t, s.lines("restarts"))

	require.NoError(t, s.api.Finish(t.Context(), "trainer", 3))
	s.expect("finished", "fault crash", "restart crash", "recovery crash")
}

func TestStopNeverSignalsAnUnrelatedProcess(t *testing.T) {
	t.Parallel()
	// Each target selects a running process that must not be stopped, and has a log that never grows.
	for name, c := range map[string]struct {
		process string
		refusal string
	}{
		"another user's process": {process: fmt.Sprint("{pid_file: DIR/pid, user: ", os.Getuid()+1, "}")},
		"another cgroup":         {process: "{pid_file: DIR/pid, cgroup: /no/such.service}"},
		"two processes match":    {process: "{arguments: DIR/bystander$, user: USER}", refusal: "2 unrelated processes match"},
		"the collector itself":   {process: "{pid_file: DIR/self, user: USER}", refusal: "is the collector"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			s.touch("log")
			var bystanders []int
			for range 2 {
				bystanders = append(bystanders, run(t, exec.Command("sh", "-c", "sleep 600; :", s.path("bystander"))).Process.Pid)
			}
			require.NoError(t, os.WriteFile(s.path("pid"), fmt.Append(nil, bystanders[0]), 0o600))
			collector := s.watch("{id: t, process: " + c.process + `, progress: {file: DIR/log}, stall_timeout: 200ms, startup_grace: 1s, poll_interval: 50ms,
				restart: {stop: true, max_attempts: 1, delay: 0s}}`)
			require.NoError(t, os.WriteFile(s.path("self"), fmt.Append(nil, collector.Process.Pid), 0o600))

			failure := s.AwaitEvents("watchdog.permanent_failure", 1)[0]
			assert.Contains(t, failure.Attributes["device_health.restart.error"], c.refusal)
			assert.False(t, processExited(bystanders[0]) || processExited(bystanders[1]) || processExited(collector.Process.Pid))
		})
	}
}

func TestStalePidFileIsNotTheSameProcess(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	pid := s.startWorker()
	s.touch("hang")
	yesterday := time.Now().Add(-24 * time.Hour)
	require.NoError(t, os.Chtimes(s.path("pid"), yesterday, yesterday))
	c := s.watch(trainer(restarts))
	eventually(t, func() bool { return strings.Contains(c.output(), "may be an unrelated process with the same pid") })
	time.Sleep(stall)
	assert.Equal(t, watchdog.StateUnknown, s.stats("trainer").State)
	assert.False(t, processExited(pid))
	s.expect()
}
