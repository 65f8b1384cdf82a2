//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/devicetest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/opencltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// deviceTestCommand returns the command that runs the test on the shim's devices.
func (s *testHost) deviceTestCommand(shim *opencltest.Shim, args ...string) *exec.Cmd {
	command := s.cli(append([]string{"test"}, args...)...)
	command.Env = append(command.Env, shim.Env...)
	return command
}

// testDevices returns the exit status and the report, and checks that no probe is left.
func (s *testHost) testDevices(shim *opencltest.Shim, args ...string) (int, devicetest.Report) {
	s.tb.Helper()
	command := s.deviceTestCommand(shim, append(args, "--json")...)
	output, _ := command.Output()
	var report devicetest.Report
	require.NoError(s.tb, json.Unmarshal(output, &report), string(output))
	for _, opening := range shim.Openings() {
		assert.NoDirExists(s.tb, fmt.Sprint("/proc/", opening.PID))
	}
	return command.ProcessState.ExitCode(), report
}

// poclAsGPU returns a PoCL device at the address of a GPU of the stand-in NVML.
func poclAsGPU(index int, fault opencltest.Fault) opencltest.Shimmed {
	return opencltest.Shimmed{Properties: opencltest.GPU("NVIDIA", "H100").At(fmt.Sprintf("0000:%x:00.0", 0x1a+index)), Fault: fault}
}

func TestDeviceTestNamesEachFaultOnPoCL(t *testing.T) {
	t.Parallel()
	cases := []struct {
		device  opencltest.Shimmed
		outcome devicetest.Outcome
		reason  string
	}{
		{opencltest.Shimmed{}, devicetest.Passed, "^$"},
		{opencltest.Shimmed{Fault: opencltest.FlipMemory}, devicetest.Failed, `^memory returned wrong bits \(0x00000010\), 21 MiB into`},
		{opencltest.Shimmed{Fault: opencltest.FlipResult}, devicetest.Failed, "^a computation gave a wrong answer"},
		{opencltest.Shimmed{Fault: opencltest.FlipResult, After: 1}, devicetest.Failed, "^memory returned wrong bits"},
		{opencltest.Shimmed{Fault: opencltest.FlipResult, After: 2}, devicetest.Failed, "^data that was copied to memory and back has wrong bits"},
		{opencltest.Shimmed{Fault: opencltest.SkipKernel, After: 5}, devicetest.Failed, "wrong"},
		{opencltest.Shimmed{Fault: opencltest.CrashInKernel, After: 3}, devicetest.Unknown, "^the probe crashed while measuring its speed .*SIGSEGV"},
		{opencltest.Shimmed{Fault: opencltest.RefuseAllocation, After: 5}, devicetest.Unknown, "32 of 64 MiB allocated: .* CL_MEM_OBJECT_ALLOCATION_FAILURE$"},
	}
	var devices []opencltest.Shimmed
	for i, c := range cases {
		// Different models are not compared, so the host's load cannot change a result.
		c.device.Properties = opencltest.Device{}.Text(opencltest.Name, fmt.Sprint("Model ", i))
		devices = append(devices, c.device)
	}
	status, report := newTestHost(t).testDevices(opencltest.NewShim(t, devices...), "--local", "--backends", "opencl", "--device", "all")
	assert.Equal(t, 1, status)
	assert.Regexp(t, `^cpu.2 failed the test: memory returned .* \(and 6 more\)$`, report.Reason)
	require.Len(t, report.Devices, len(cases))
	for i, c := range cases {
		assert.Equal(t, c.outcome, report.Devices[i].Outcome, c.device)
		assert.Regexp(t, c.reason, report.Devices[i].Reason)
	}
	speeds := report.Devices[0].Speeds
	assert.Positive(t, min(speeds.Compute, speeds.Memory, speeds.HostCopy))
}

func TestDeviceTestFindsTheSlowOneOfThree(t *testing.T) {
	t.Parallel()
	shim := opencltest.NewShim(t, opencltest.Shimmed{}, opencltest.Shimmed{Fault: opencltest.Slow}, opencltest.Shimmed{})
	_, report := newTestHost(t).testDevices(shim, "--local", "--backends", "opencl")
	require.Len(t, report.Devices, 3)
	// On a host that is too busy, a result may be unknown.
	assert.NotEqual(t, devicetest.Failed, report.Devices[0].Outcome)
	assert.Regexp(t, "its (compute|memory) speed is", report.Devices[1].Reason)
	assert.NotEqual(t, devicetest.Failed, report.Devices[2].Outcome)
}

func TestDeviceTestFailsAndClearsAGPUInTheCollector(t *testing.T) {
	// With the real /proc, a Slurm job on this machine would make the GPUs busy.
	onFirstGPU, root := nvmltest.ContainerProcesses(t, 1, 1)
	driver := nvmltest.New(t, append(nvmltest.H100s(3), onFirstGPU...))
	t.Setenv("CUDA_VISIBLE_DEVICES", "0")
	s := newTestHost(t)
	s.watch("", receiverWith("{backends: {cuda: }, root_path: "+root+"}"))
	s.Next(gpu0, 1)

	broken := opencltest.NewShim(t, poclAsGPU(1, opencltest.FlipResult), poclAsGPU(0, ""))
	status, report := s.testDevices(broken, "--root-path", root)
	assert.Equal(t, 1, status)
	require.Len(t, report.Devices, 3)
	assert.Contains(t, report.Devices[0].Reason, "it is in use by process 1000")
	assert.Contains(t, report.Devices[2].Reason, "OpenCL does not list it")
	require.Len(t, broken.Openings(), 1)
	assert.Equal(t, nvmltest.UUID(1), broken.Openings()[0].Visible)
	s.expectCLI("check --device 1", 1, "wrong answer")
	s.expectCLI("check --device 0,2", 0, "^fit")

	driver.Add("1 Xid 95")
	s.AwaitEvents("device.error", 1)
	repaired := opencltest.NewShim(t, poclAsGPU(1, ""))
	s.expectCLI("test --clear", 2, "add --level full")
	status, report = s.testDevices(repaired, "--root-path", root, "--device", "1", "--level", "full", "--clear")
	require.Zero(t, status, report.Reason)
	assert.True(t, report.Devices[0].Cleared)
	assert.EqualValues(t, 112<<20, report.Devices[0].TestedMemory)
	s.expectCLI("check --device 1", 0, "^fit")
	snapshots, err := s.api.Devices(t.Context())
	require.NoError(t, err)
	assert.Equal(t, report.Devices[0].Speeds, snapshots[1].Record.PassedTests[0].Speeds)
	assert.Len(t, s.AwaitEvents("device.state", 3), 3, "the test's failure, the Xid and the recovery")
	assert.Len(t, s.Events(""), 4, "no other event than those and the error")

	s.expectCLI("pause", 0, "")
	s.expectCLI("test", 2, "^unknown: the collector is paused")
}

func TestDeviceTestRunsTheOperatorsCommandAndSeesErrorsWithNoCollector(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(5), nvmltest.MIG(4, 1)...))
	s := newTestHost(t)
	telemetrytest.Tree(t, s.dir, map[string]string{"diagnose": `
case $DEVICEHEALTH_INDEX in
0) echo "$DEVICEHEALTH_DEVICE $DEVICEHEALTH_PCI_ADDRESS $CUDA_VISIBLE_DEVICES"; exit 3 ;;
1) exec no-such-program ;;
2) touch "$D/started"; while [ -e "$D/started" ]; do sleep 0.05; done ;;
esac`})
	require.NoError(t, os.Symlink(telemetrytest.HostRunning(t, nil)+"/proc", s.path("proc")))
	kernel := s.kernelLog()
	require.NoError(t, os.Mkdir(s.path("dev"), 0o700))
	require.NoError(t, os.Symlink(s.path("kmsg"), s.path("dev/kmsg")))
	calls := driver.Trace()
	reads := func() int { return strings.Count(strings.Join(calls(), "\n"), "2 GetTemperature") }
	var injecting sync.WaitGroup
	defer injecting.Wait()
	injecting.Go(func() {
		eventually(t, func() bool { _, err := os.Stat(s.path("started")); return err == nil })
		driver.Add("2 Xid 48")
		kernel.write("NVRM: Xid (PCI:0000:1d:00): 79, GPU has fallen off the bus.")
		before := reads()
		eventually(t, func() bool { return reads() > before+5 })
		s.remove("started")
	})
	shim := opencltest.NewShim(t, poclAsGPU(4, ""))
	status, report := s.testDevices(shim, "--local", "--root-path", s.dir, "--device", "0,1,2,3,4", "--command", `sh "$D/diagnose"`)
	assert.Equal(t, 1, status)
	require.Len(t, report.Devices, 5)
	assert.Equal(t, "the command ended with exit status 3: GPU-simulated-0 0000:1a:00.0 GPU-simulated-0", report.Devices[0].Reason)
	assert.Equal(t, devicetest.Unknown, report.Devices[1].Outcome)
	assert.Regexp(t, "^Xid 48 .* occurred during the test", report.Devices[2].Reason)
	assert.Regexp(t, "^Xid 79 .* occurred during the test", report.Devices[3].Reason)
	require.Equal(t, devicetest.Passed, report.Devices[4].Outcome, report.Devices[4].Reason)
	assert.Equal(t, nvmltest.MIGUUID(4, 0), shim.Openings()[0].Visible)
}

func TestDeviceTestShowsProgressAndEndsAtCtrlC(t *testing.T) {
	t.Parallel()
	controller, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer controller.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(controller.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(controller.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)

	shim := opencltest.NewShim(t, opencltest.Shimmed{Fault: opencltest.HangInKernel})
	command := newTestHost(t).deviceTestCommand(shim, "--local", "--backends", "opencl")
	command.Env = append(command.Env, "TERM=xterm")
	command.Stdin, command.Stdout, command.Stderr = terminal, terminal, terminal
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(t, command.Start())
	require.NoError(t, terminal.Close())
	screen := bufio.NewReader(controller)
	for line := ""; !strings.Contains(line, "cpu: running each kernel"); {
		line, err = screen.ReadString('\r')
		require.NoError(t, err)
	}
	_, err = controller.WriteString("\x03")
	require.NoError(t, err)
	rest, _ := io.ReadAll(screen) // A terminal that is closed gives an error.
	require.Error(t, command.Wait())
	assert.Equal(t, 2, command.ProcessState.ExitCode())
	assert.Contains(t, string(rest), "unknown: cpu could not be tested: the test was interrupted while running each kernel")
	assert.NoDirExists(t, fmt.Sprint("/proc/", shim.Openings()[0].PID))
}
