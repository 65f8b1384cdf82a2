//go:build linux

package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestRecoverCommand(t *testing.T) {
	const process = "0 GetComputeRunningProcesses 4242"
	driver, s, log := recoverySite(t, process)
	// A Slurm job of the test machine must not appear to have the GPU.
	s.remove("proc")
	require.NoError(t, os.Mkdir(s.path("proc"), 0o700))
	// The delay keeps automatic recovery away. The answer must outlast the API's write timeout.
	s.watch("", withGPUsAndLog, receiverWith("{root_path: DIR, api: {write_timeout: 1s}, health: {recovery: {delay: 1h, hard: [sh, DIR/recover.sh, hard]}}}"))
	s.Next(gpu0, 1)
	log.write(xid(0, 119))
	s.AwaitState(gpu0, "failed")
	s.expectCLI("recover 0 --step hard", 2, "refused: GPU 0 has a process")
	s.expectCLI("recover 0 --step full", 2, "set health.recovery.full")
	s.expectCLI("recover 0 --step reboot", 2, "give soft, hard or full")
	s.expectCLI("recover 7", 2, "no such device")
	s.expectCLI("pause", 0, "")
	s.expectCLI("recover 0", 2, "monitoring is paused")
	s.expectCLI("resume", 0, "")
	s.AwaitState(gpu1, "ok")
	s.Next(gpu1, 2)
	assert.Empty(t, s.lines("steps"))

	driver.Remove(process)
	s.expectCLI("recover 0", 1, "^soft: .*still faulty.*\nhard: .*still faulty.*\nGPU 0 is failed: Xid 119")

	s.touch("slow")
	recovering := run(t, s.cli("recover", "0", "--step", "hard"))
	s.awaitLines("steps", 2)
	time.Sleep(1100 * time.Millisecond)
	driver.Add(energyAfterReset)
	s.remove("slow")
	eventually(t, func() bool { return strings.HasPrefix(recovering.output(), "hard: done\nGPU 0 is ok") })
	s.AwaitEvents("watchdog.restart", 3)
	s.expectCLI("recover 0", 0, "^soft: done\n")
}

func TestRecordSurvivesRebootsAndFollowsTheGPU(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	s := newTestHost(t)
	var c *program
	boot := func(id int) *kernelLog {
		if c != nil {
			c.end(syscall.SIGTERM)
		}
		telemetrytest.Tree(t, s.dir, map[string]string{"proc/sys/kernel/random/boot_id": strconv.Itoa(id), "kmsg": ""})
		c = s.watch("", withGPUsAndLog, withStorage, receiverWith("{root_path: DIR}"))
		s.Next(gpu0, 3)
		return s.kernelLog()
	}
	for id := range 3 {
		log := boot(id)
		s.expectCLI("check --device 0", 0, "^fit")
		log.write(xid(0, 13), xid(0, 119), xid(0, 120))
		s.AwaitState(gpu0, "failed")
	}
	_, err := s.api.ReportTest(t.Context(), "1", &client.TestReport{TestResult: device.TestResult{Message: "a bit\x1b is\nstuck"}})
	require.NoError(t, err)

	driver.Add("0 GetUUID "+gpu1, "1 GetUUID "+gpu0)
	boot(3)
	s.expectCLI("check --device 1", 1, "Recurring hardware failures: 3 since .* Xid 119")
	s.expectCLI("check --device 0", 1, `Test failed: a bit\? is stuck`)
	s.expectCLI("status --json", 0, `"recurring": ?true`)
	s.expectCLI("recover 1", 2, "not configured")

	for level, want := range []device.State{device.StateDegraded, device.StateOK} {
		result := device.TestResult{Level: device.TestLevel(level), Passed: true}
		snapshot, err := s.api.ReportTest(t.Context(), gpu0, &client.TestReport{TestResult: result, Clear: true})
		require.NoError(t, err)
		assert.Equal(t, want, snapshot.Fault.State)
	}
}
