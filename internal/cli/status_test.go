//go:build unix

package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestStatus(t *testing.T) {
	f := newFixture(t)
	collector := f.serve(f.userSocket, gpu(0, func(s *device.Snapshot) {
		s.Readings = device.Readings{{Sensor: device.ComputeUtilization}, {Sensor: device.MemoryUsed, Value: 1 << 30}, {Sensor: device.MemoryTotal, Value: 80 << 30}}
		s.Processes = []device.Process{
			{PID: 7, Name: "py\x1b[2J\n", Owner: device.Owner{SlurmJobID: "42"}, Readings: device.Readings{{Sensor: device.MemoryUsed, Value: 1 << 29}}},
			{PID: 8, Name: "vllm", Owner: device.Owner{PodUID: "9f"}},
		}
		s.Allocations = []device.Allocation{{Namespace: "ml", Pod: "serve", Container: "main"}}
		s.Omitted.OverLimit = 3
	}), gpu(1, paused), gpu(2, stale, withVerdict(device.StateFailed, 0.3, "Reset required"), func(s *device.Snapshot) {
		s.Status = device.StatusError
		s.Fault.Action = device.ActionResetDevice
	}), gpu(3, instanceOf(0)))
	collector.update(func() {
		collector.host.Backends = []client.Backend{{Name: device.BackendCUDA, Present: true, Up: true}, {Name: device.BackendMetal}, {Name: device.BackendDRM, Present: true, Detail: "no access"}}
		collector.targets = []watchdog.TargetStats{{ID: "new"}, {
			ID: "trainer", Scope: "1000", State: watchdog.StateFaulted, Fault: &watchdog.Fault{Kind: watchdog.FaultStall, Detail: "flat"},
			Breaker: watchdog.Breaker{State: watchdog.BreakerOpen, Reason: "by\thand"}, Progress: 12, SinceProgress: 90 * time.Second, Faults: 2, Restarts: 1,
		}}
	})
	assert.Equal(t, result{0, "12:00:00  from the collector at " + f.userSocket + `
DEVICE      INDEX  NAME  SCORE  STATUS   VERDICT  BUSY  MEMORY           TEMP  POWER  REASON
GPU-ab0-cd  0      H100  0.940  healthy  ok       0%    1.0 of 80.0 GiB  -     -
  MIG-1     -      -     0.940  healthy  ok       -     -                -     -
GPU-ab1-cd  1      H100  -      unknown  unknown  -     -                -     -      Paused
GPU-ab2-cd  2      H100  0.300  error    failed   -     -                60 C  -      Last read 1m0s ago. Reset required; action: reset_device

ON DEVICE   PID  PROCESS         BUSY  MEMORY    OWNER
GPU-ab0-cd  7    py?[2J?         -     0.50 GiB  Slurm job 42
GPU-ab0-cd  8    vllm            -     -         pod 9f
GPU-ab0-cd  -    (3 not listed)  -     -         -
GPU-ab0-cd  -    -               -     -         pod ml/serve, container main

BACKEND  STATE  REASON
drm      down   no access

TARGET   USER  STATE     BREAKER  PROGRESS  LAST PROGRESS  FAULTS  RESTARTS  REASON
new      -     starting  closed   -         -              0       0
trainer  1000  faulted   open     12        1m30s ago      2       1         stall: flat; breaker: by?hand
`, ""}, f.run("status"))

	var decoded view
	require.NoError(t, json.Unmarshal([]byte(f.run("status --json").out), &decoded))
	assert.Equal(t, f.userSocket, decoded.Socket)
	assert.Equal(t, collector.targets, decoded.Targets)
	assert.Equal(t, collector.host.Backends, decoded.Backends)
	assert.Equal(t, "Reset required", decoded.Devices.Devices[2].Message)
}

func TestStatusReasonIsEmptyWhenOnlyTheScoreIsLow(t *testing.T) {
	f := newFixture(t)
	busy := func(s *device.Snapshot) {
		s.Score = 0.7
		s.Status = device.StatusWarning
		s.Message = "Busy"
	}
	cpu := func(s *device.Snapshot) { s.Identity = device.Identity{ID: "cpu", Kind: device.KindCPU} }
	f.serve(f.userSocket, gpu(0, busy), gpu(1, busy, stale), gpu(0, cpu))
	assert.Equal(t, "12:00:00  from the collector at "+f.userSocket+`
DEVICE      INDEX  NAME  SCORE  STATUS   VERDICT  BUSY  MEMORY  TEMP  POWER  REASON
GPU-ab0-cd  0      H100  0.700  warning  ok       -     -       60 C  -
GPU-ab1-cd  1      H100  0.700  warning  ok       -     -       60 C  -      Last read 1m0s ago.
cpu         -      -     0.940  healthy  ok       -     -       60 C  -
`, f.run("status").out)
	assert.Contains(t, f.run("status --json").out, `"message":"Busy"`)
}

func TestColorIsUsedOnlyOnATerminalThatAllowsIt(t *testing.T) {
	f := newFixture(t)
	f.serve(f.userSocket, gpu(0))
	for _, c := range []struct{ term, noColor, want string }{
		{"xterm", "", "  \x1b[32mhealthy\x1b[0m  "}, {"xterm", "1", "  healthy  "}, {"dumb", "", "  healthy  "},
	} {
		t.Setenv("TERM", c.term)
		t.Setenv("NO_COLOR", c.noColor)
		screen, terminal, err := pty.Open()
		require.NoError(t, err)
		tool := f.tool()
		tool.Out = terminal
		require.Zero(t, tool.Execute(t.Context(), []string{"status"}))
		lines := bufio.NewScanner(screen)
		for range 3 {
			lines.Scan()
		}
		assert.Contains(t, lines.Text(), c.want)
		assert.NotContains(t, f.run("status").out, "\x1b")
		_ = terminal.Close()
		_ = screen.Close()
	}
}

func TestWatchSurvivesACollectorRestart(t *testing.T) {
	f := newFixture(t)
	first := f.serve(f.userSocket, gpu(0))
	tool := f.tool()
	status := make(chan int)
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		status <- tool.Execute(ctx, []string{"status", "--watch", "--interval=10ms", "--socket", f.userSocket})
	}()
	await := func(file, text string) {
		require.Eventually(t, func() bool { return strings.Count(f.read(file), text) > 1 }, telemetrytest.Timeout, time.Millisecond)
	}
	await("out", "GPU-ab0")
	require.NoError(t, first.Close())
	await("err", "no collector answers")
	f.serve(f.userSocket, gpu(1))
	await("out", "GPU-ab1")
	interrupt()
	assert.Zero(t, <-status)
	assert.NotContains(t, f.read("out"), "\x1b")
}

func TestDoctor(t *testing.T) {
	f := newFixture(t)
	withoutCollector := f.run("doctor --backends cpu")
	assert.Zero(t, withoutCollector.status)
	assert.Regexp(t, `(?s)read directly.*\ncpu +utilization, memory.*no collector answers at `+f.userSocket, withoutCollector.out)

	collector := f.serve(f.userSocket, gpu(0))
	assert.Zero(t, f.run("doctor").status, "a missing sensor is not a failure")
	collector.update(func() {
		collector.host.Devices = append(collector.host.Devices, gpu(1, paused))
		collector.host.Backends = []client.Backend{
			{Name: device.BackendCUDA, Present: true, Up: true},
			{Name: device.BackendDRM, Present: true, Problem: device.ReasonAccessLost, Detail: "denied"},
			{Name: device.BackendMetal},
			{Name: device.BackendKernelLog, Present: true},
		}
	})
	assert.Equal(t, result{1, "12:00:00  from the collector at " + f.userSocket + `
BACKEND     STATE   DETAIL
cuda        up      -
drm         down    denied
metal       absent  no device of this kind on this host
kernel_log  down    cannot detect machine checks, out-of-memory kills, or errors from before the collector started

DEVICE              READ         NOT READ
GPU 0 (GPU-ab0-cd)  temperature  utilization, memory, clocks, power, throttling, fan, PCIe, ECC, driver errors
GPU 1 (GPU-ab1-cd)  -            Paused

PROBLEM WITH        HOW TO FIX
drm                 check this user's access to the device files; if a container has lost access, restart it
kernel_log          run as root or with CAP_SYSLOG; in a container, also add the device /dev/kmsg
GPU 1 (GPU-ab1-cd)  run devicehealth resume, or wait for the pause to end
`, ""}, f.run("doctor"))
}

func TestPausedBackendShowsPausedAsItsReason(t *testing.T) {
	f := newFixture(t)
	collector := f.serve(f.userSocket)
	collector.update(func() {
		collector.host.Backends = []client.Backend{{Name: device.BackendCUDA, Present: true, Problem: device.ReasonPaused}}
	})
	for _, command := range []string{"status", "doctor"} {
		assert.Regexp(t, `cuda +down +paused\n`, f.run(command).out)
	}
}
