//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// recoveryScript replaces both of the operator's recovery commands. It keeps running while a file named slow exists.
const recoveryScript = `
dir=$(dirname "$0")
echo "$*" >>"$dir/steps"
while [ -e "$dir/slow" ]; do sleep 0.05; done
`

// energyAfterReset makes the energy total of GPU 0 fall, which shows a reset.
const energyAfterReset = "0 Field/83 1"

var withRecovery = receiverWith("{root_path: DIR, health: {recovery: {delay: 50ms, hard: [sh, DIR/recover.sh, hard], full: [sh, DIR/recover.sh, full]}}}")

func recoverySite(t *testing.T, lines ...string) (*nvmltest.TestDriver, *testHost, *kernelLog) {
	t.Helper()
	s := newTestHost(t)
	telemetrytest.Tree(t, s.dir, map[string]string{"recover.sh": recoveryScript})
	// The root has no /sys, so the test machine's own GPUs are not visible.
	require.NoError(t, os.Symlink("/proc", s.path("proc")))
	return nvmltest.New(t, append(nvmltest.H100s(2), lines...)), s, s.kernelLog()
}

func TestRecoveryEscalatesAndWaitsForWorkToEnd(t *testing.T) {
	const processOnGPU0, processOnGPU1 = "0 GetComputeRunningProcesses 4242", "1 GetComputeRunningProcesses 4243"
	driver, s, _ := recoverySite(t, "0 Field/230 1", processOnGPU0, processOnGPU1)
	c := s.watch("", withGPUsAndLog, withRecovery, withStorage)

	s.AwaitEvents("watchdog.postponed", 1)
	s.Next(gpu1, 10)
	assert.Empty(t, s.lines("steps"))
	driver.Remove(processOnGPU0)
	s.AwaitEvents("watchdog.postponed", 2)
	s.Next(gpu1, 10)
	assert.Equal(t, []string{"hard " + gpu0}, s.lines("steps"))
	driver.Remove(processOnGPU1)
	s.AwaitEvents("watchdog.permanent_failure", 1)
	assert.Len(t, s.Events("watchdog.postponed"), 2)
	assert.Len(t, s.Events("watchdog.restart"), 3)

	c.end(syscall.SIGKILL)
	s.watch("", withGPUsAndLog, withRecovery, withStorage)
	s.Next(gpu1, 10)
	assert.Equal(t, watchdog.StateFailed, s.stats("device/"+gpu0).State)
	assert.Equal(t, []string{"hard " + gpu0, "full " + gpu0}, s.lines("steps"))
}

func TestDriverIsNotReloadedUnderAHiddenGPU(t *testing.T) {
	const card = "sys/bus/pci/devices/0000:3b:00.0/"
	_, s, _ := recoverySite(t, "0 Field/230 1")
	telemetrytest.Tree(t, s.dir, map[string]string{card + "vendor": "0x10de", card + "class": "0x030200"})
	require.NoError(t, os.Symlink("../../drivers/nvidia", s.path(card+"driver")))
	s.watch("", withGPUsAndLog, withRecovery)
	assert.Contains(t, s.AwaitEvents("watchdog.postponed", 1)[0].Body, "0000:3b:00.0 is hidden")
	assert.Equal(t, []string{"hard " + gpu0}, s.lines("steps"))
}

func TestResetRunsWhileTheProbeIsPausedAndRecoversTheGPU(t *testing.T) {
	driver, s, log := recoverySite(t)
	calls := driver.Trace()
	s.touch("slow")
	s.watch("", withGPUsAndLog, withRecovery)
	s.Next(gpu0, 1)
	log.write(xid(0, 119))

	eventually(t, func() bool { return len(s.lines("steps")) == 1 })
	before := len(calls())
	s.Next(telemetrytest.Host, 5)
	assert.Len(t, calls(), before)
	driver.Add(energyAfterReset)
	s.remove("slow")
	s.AwaitEvents("watchdog.recovery", 1)
	assert.Equal(t, "ok", s.Next(gpu0, 3).State())
	assert.Equal(t, []string{"hard " + gpu0}, s.lines("steps"))
	assert.Equal(t, []string{"fault device_error", "restart device_error", "restart device_error", "recovery device_error"}, s.watchdogEvents())
}

func TestCommandThatResetsNothingClearsNoFault(t *testing.T) {
	_, s, log := recoverySite(t)
	s.watch("", withGPUsAndLog, withRecovery)
	s.Next(gpu0, 1)
	log.write(xid(0, 119))
	s.expect("fault device_error", "restart device_error", "restart device_error", "restart device_error", "permanent_failure device_error")
	assert.Equal(t, "failed", s.Next(gpu0, 1).State())
}

func TestOpenDescriptorsShowWhoHoldsAGPUThatTheDriverCannotList(t *testing.T) {
	driver, s, log := recoverySite(t)
	// The node's /proc has one process, so that the test does not depend on the right to read the real ones.
	s.remove("proc")
	telemetrytest.Tree(t, s.dir, map[string]string{"proc/7/comm": "python", "proc/stat": textOf(t, "/proc/stat"), "proc/meminfo": textOf(t, "/proc/meminfo")})
	require.NoError(t, os.Mkdir(s.path("proc/7/fd"), 0o700))
	require.NoError(t, os.Symlink("/dev/nvidia0", s.path("proc/7/fd/3")))
	require.NoError(t, os.Symlink("2", s.path("proc/self")))
	s.watch("", withGPUsAndLog, withRecovery)
	s.Next(gpu0, 1)
	driver.Add("0 GetComputeRunningProcesses !999", "0 GetGraphicsRunningProcesses !999")
	log.write(xid(0, 119))

	assert.Contains(t, s.AwaitEvents("watchdog.postponed", 1)[0].Body, "GPU 0 has a process")
	assert.Empty(t, s.lines("steps"))
	s.remove("proc/7/fd/3")
	s.awaitLines("steps", 1)
}

func TestHungTargetIsStoppedSoThatItsGPUCanBeReset(t *testing.T) {
	driver, s, log := recoverySite(t)
	pid := s.startWorker()
	holdsGPU := fmt.Sprint("0 GetComputeRunningProcesses ", pid)
	driver.Add(holdsGPU)
	s.touch("slow")
	s.watch("{id: trainer, process: {pid_file: DIR/pid, user: USER}, progress: {file: DIR/log, match: step}, stall_timeout: 1h, poll_interval: 100ms, devices: [0], "+restarts+"}",
		withGPUsAndLog, withRecovery)
	s.Next(gpu0, 1)
	s.touch("hang")
	log.write(xid(0, 119))

	eventually(t, func() bool { return processExited(pid) })
	driver.Remove(holdsGPU)
	s.awaitLines("steps", 1)
	assert.Empty(t, s.lines("restarts"))
	driver.Add(energyAfterReset)
	s.remove("slow")
	s.awaitLines("restarts", 1)
	s.awaitState("trainer", watchdog.StateActive)
}

func TestRecoveryDoesNotStartFor(t *testing.T) {
	for name, c := range map[string]struct {
		lines     []string
		replayed  int
		wantState string
	}{
		"a GPU at full load":        {[]string{"* GetCurrentClocksEventReasons 4"}, 13, "ok"},
		"an unreadable GPU":         {[]string{"0 * !4"}, 119, "unknown"},
		"a GPU that needs a reboot": {[]string{"0 Field/230 2"}, 13, "failed"},
		"a replayed error":          {[]string{"0 Field/4 1"}, 48, "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			driver, s, log := recoverySite(t)
			log.write(xid(0, c.replayed))
			if c.wantState != "unknown" {
				driver.Add(c.lines...)
			}
			s.watch("", withGPUsAndLog, withRecovery)
			s.Next(gpu0, 1)
			driver.Add(c.lines...)
			s.AwaitState(gpu0, c.wantState)
			s.Next(gpu1, 8)
			assert.Empty(t, s.lines("steps"))
			assert.False(t, slices.ContainsFunc(s.watchdogEvents(), func(line string) bool { return strings.Contains(line, "device_error") }), s.watchdogEvents())
		})
	}
}
