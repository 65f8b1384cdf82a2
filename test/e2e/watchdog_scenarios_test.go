//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// stall is a stall timeout long enough that a busy machine does not cause a false stall.
const stall = 1500 * time.Millisecond

// trainer returns the configuration of a target for the test worker, with extra keys.
func trainer(more string) string {
	return fmt.Sprintf(`{id: trainer, process: {pid_file: DIR/pid, user: USER}, progress: {file: DIR/log, match: 'step \d+'},
		stall_timeout: %v, startup_grace: %v, %s}`, stall, stall, more)
}

const restarts = "restart: {stop: true, stop_timeout: 300ms, command: [sh, DIR/restart.sh], delay: 50ms}"

func TestCrashRestartRecovery(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	first := s.startWorker()
	c := s.watch(trainer(restarts))
	assert.Contains(t, s.Next(fmt.Sprint("process-", first), 1).Values, "device_health.score", "a watched process is read and scored")

	s.signal(syscall.SIGKILL)
	s.expect("fault crash", "restart crash", "recovery crash")
	events := s.Events("")
	assert.Equal(t, fmt.Sprintf("Target trainer crashed: process %d exited on signal 9 (killed).", first), events[0].Body)
	assert.Subset(t, events[0].Attributes, map[string]string{"device_health.restart.attempt": "1", "device_health.restart.max_attempts": "3"})
	assert.Subset(t, events[2].Attributes, map[string]string{
		"device_health.restart.attempts": "1", "process.exit.code": "0", "device_health.restart.output": "started",
		"device_health.incident.id": events[0].Attributes["device_health.incident.id"],
	})

	require.NoError(t, syscall.Kill(-c.Process.Pid, syscall.SIGINT))
	<-c.exited
	steps := len(s.lines("log"))
	eventually(t, func() bool { return len(s.lines("log")) > steps+4 })
}

func TestStallAndRecoveryByItself(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	pid := s.startWorker()
	s.watch(trainer(""))
	s.touch("hang")
	s.expect("fault stall")
	s.remove("hang")
	s.expect("fault stall", "recovery stall")
	assert.Equal(t, pid, s.pid())
	assert.Equal(t, "0", s.Events("watchdog.recovery")[0].Attributes["device_health.restart.attempts"])
}

func TestThreeFailedRestartsOnePermanentFailureAndAReset(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.startWorker()
	s.touch("broken")
	s.watch(trainer(restarts))
	s.awaitState("trainer", watchdog.StateActive)
	s.signal(syscall.SIGKILL)
	failure := []string{"fault crash", "restart crash", "restart crash", "restart crash", "permanent_failure crash"}
	s.expect(failure...)
	assert.Subset(t, s.Events("watchdog.permanent_failure")[0].Attributes, map[string]string{
		"device_health.restart.attempts": "3", "device_health.fault.total": "1", "process.exit.code": "7", "device_health.restart.output": "no room on the device",
	})
	s.AwaitValue("", "device_health.watchdog.all.failed", 1)
	s.Next("", 10)
	assert.Len(t, s.lines("restarts"), 3)

	s.remove("broken")
	require.NoError(t, s.api.Reset(t.Context(), "trainer"))
	s.expect(append(failure, "restart crash", "recovery crash")...)
}

func TestFlappingOpensTheBreakerWhichHalfOpensAndCloses(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.startWorker()
	s.watch(trainer(restarts + ", breaker: {failures: 2, open_for: 1s}"))
	s.awaitState("trainer", watchdog.StateActive)
	s.signal(syscall.SIGKILL)
	s.expect("fault crash", "restart crash", "recovery crash")
	s.signal(syscall.SIGKILL)
	s.expect("fault crash", "restart crash", "recovery crash",
		"fault crash", "breaker open", "breaker half_open", "restart crash", "recovery crash", "breaker closed")
}

func TestStalledTreeIsStoppedBeforeTheRestart(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.touch("forks")
	first := s.startWorker()
	s.watch(trainer(restarts))
	s.touch("hang")
	s.expect("fault stall", "restart stall", "recovery stall")
	for _, pid := range append(s.numbers("children")[:2], first) {
		assert.True(t, processExited(pid), "process %d", pid)
	}
}

func TestOrphanedWorkersMustLeaveTheGPUBeforeTheRestart(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	s := newTestHost(t)
	s.touch("forks")
	s.startWorker()
	orphans := s.numbers("children")
	processOnGPU := fmt.Sprint("1 GetComputeRunningProcesses 4294967295 ", orphans[1])
	driver.Add(processOnGPU)
	// The workers have their parent's command line, and must not be mistaken for a new instance of it.
	byArguments := strings.Replace(trainer(restarts+", devices: [1]"), "pid_file: DIR/pid", "arguments: DIR/worker.sh$", 1)
	s.watch(byArguments, receiverWith("{backends: {cuda: }}"))
	s.Next(gpu1, 1)
	s.awaitState("trainer", watchdog.StateActive)

	s.signal(syscall.SIGKILL)
	eventually(t, func() bool { return processExited(orphans[0]) && processExited(orphans[1]) })
	s.Next(gpu1, 10)
	assert.Empty(t, s.lines("restarts"), "the driver still lists a worker on the GPU")
	driver.Remove(processOnGPU)
	s.expect("fault crash", "restart crash", "recovery crash")
	assert.Equal(t, gpu1, s.Events("watchdog.fault")[0].Attributes["hw.id"])
}

func TestNoRestartOntoAGPUThatCannotWork(t *testing.T) {
	for why, lines := range map[string][]string{
		"device GPU-simulated-0 has failed":            {"0 Field/230 1"},
		"the driver and its library differ in version": {"* * !18", "- Init !18"},
	} {
		t.Run(why, func(t *testing.T) {
			driver := nvmltest.New(t, nvmltest.H100s(1))
			s := newTestHost(t)
			s.startWorker()
			s.watch(trainer(restarts+", devices: ['00000000:1A:00.0']"), receiverWith("{backends: {cuda: }}"))
			s.AwaitState(gpu0, "ok")
			s.awaitState("trainer", watchdog.StateActive)
			s.touch("hang")
			driver.Add(lines...)
			assert.Equal(t, "restart postponed: "+why, s.AwaitEvents("watchdog.postponed", 1)[0].Attributes["device_health.restart.error"])
			s.Next(gpu0, 10)
			assert.Empty(t, s.lines("restarts"))

			driver.Remove(lines...)
			assert.Equal(t, "1", s.AwaitEvents("watchdog.recovery", 1)[0].Attributes["device_health.restart.attempts"])
			assert.Len(t, s.Events("watchdog.postponed"), 1)
		})
	}
}

func TestNoRestartIfAnExternalSupervisorRestartsFirst(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.startWorker()
	s.watch(trainer(strings.Replace(restarts, "50ms", "1s", 1)))
	s.awaitState("trainer", watchdog.StateActive)
	s.signal(syscall.SIGKILL)
	s.startWorker()
	s.expect("fault crash", "recovery crash")
	s.Next("", 15)
	assert.Empty(t, s.lines("restarts"))
}

func TestRestartCommandGetsNoShellAndNoEnvironment(t *testing.T) {
	t.Setenv("SECRET", "token")
	s := newTestHost(t)
	s.watch(`{id: t, process: {pid_file: DIR/pid}, startup_grace: 0s,
		restart: {command: [sh, -c, 'echo "$$1 [$$SECRET]"; exec sleep 600', sh, '; touch DIR/hacked'], timeout: 500ms, max_attempts: 1, delay: 0s}}`)
	s.expect("fault crash", "restart crash", "permanent_failure crash")
	assert.Subset(t, s.Events("watchdog.restart")[0].Attributes, map[string]string{
		"device_health.restart.output": s.expand("; touch DIR/hacked []"), "process.exit.code": "-1",
		"device_health.restart.error": "the command did not end in 500ms",
	})
	_, err := os.Stat(s.path("hacked"))
	require.ErrorIs(t, err, os.ErrNotExist)
}
