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
	r := newRig(t)
	f := r.serve(r.user, gpu(0, func(s *device.Snapshot) {
		s.Readings = device.Readings{{Sensor: device.ComputeUtilization}, {Sensor: device.MemoryUsed, Value: 1 << 30}, {Sensor: device.MemoryTotal, Value: 80 << 30}}
		s.Processes = []device.Process{
			{PID: 7, Name: "py\x1b[2J\n", Owner: device.Owner{SlurmJobID: "42"}, Readings: device.Readings{{Sensor: device.MemoryUsed, Value: 1 << 29}}},
			{PID: 8, Name: "vllm", Owner: device.Owner{PodUID: "9f"}},
		}
		s.Allocations, s.Omitted.OverLimit = []device.Allocation{{Namespace: "ml", Pod: "serve", Container: "main"}}, 3
	}), gpu(1, unseen), gpu(2, old, judged(device.StateFailed, 0.3, "Reset required"), func(s *device.Snapshot) {
		s.Status, s.Fault.Action = device.StatusError, device.ActionResetDevice
	}), gpu(3, instanceOf(0)))
	f.change(func() {
		f.host.Backends = []client.Backend{{Name: device.BackendCUDA, Present: true, Up: true}, {Name: device.BackendMetal}, {Name: device.BackendDRM, Present: true, Detail: "no access"}}
		f.targets = []watchdog.TargetStats{{ID: "new"}, {
			ID: "trainer", Scope: "1000", State: watchdog.StateFaulted, Fault: &watchdog.Fault{Kind: watchdog.FaultStall, Detail: "flat"},
			Breaker: watchdog.Breaker{State: watchdog.BreakerOpen, Reason: "by\thand"}, Progress: 12, SinceProgress: 90 * time.Second, Faults: 2, Restarts: 1,
		}}
	})
	assert.Equal(t, result{0, "12:00:00  from the collector at " + r.user + `
DEVICE      NAME  SCORE  STATUS   VERDICT  BUSY  MEMORY           TEMP  POWER  REASON
GPU-ab0-cd  H100  0.940  healthy  ok       0%    1.0 of 80.0 GiB  -     -      -
  MIG-1     -     0.940  healthy  ok       -     -                -     -      -
GPU-ab1-cd  H100  -      unknown  unknown  -     -                -     -      Paused
GPU-ab2-cd  H100  0.300  error    failed   -     -                60 C  -      Last read 1m0s ago. Reset required; action: reset_device

ON DEVICE   PID  PROCESS         BUSY  MEMORY    OWNER
GPU-ab0-cd  7    py?[2J?         -     0.50 GiB  Slurm job 42
GPU-ab0-cd  8    vllm            -     -         pod 9f
GPU-ab0-cd  -    (3 not listed)  -     -         -
GPU-ab0-cd  -    -               -     -         pod ml/serve, container main

BACKEND  STATE  REASON
drm      down   no access

TARGET   USER  STATE     BREAKER  PROGRESS  LAST       FAULTS  RESTARTS  REASON
new      -     starting  closed   -         -          0       0         -
trainer  1000  faulted   open     12        1m30s ago  2       1         stall: flat; breaker: by?hand
`, ""}, r.run("status"))

	var decoded view
	require.NoError(t, json.Unmarshal([]byte(r.run("status --json").out), &decoded))
	assert.Equal(t, r.user, decoded.Socket)
	assert.Equal(t, f.targets, decoded.Targets)
	assert.Equal(t, f.host.Backends, decoded.Backends)
	assert.Equal(t, "Reset required", decoded.Devices.Devices[2].Message)
}

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	r := newRig(t)
	r.serve(r.user, gpu(0))
	for _, c := range []struct{ term, noColour, want string }{
		{"xterm", "", "  \x1b[32mhealthy\x1b[0m  "}, {"xterm", "1", "  healthy  "}, {"dumb", "", "  healthy  "},
	} {
		t.Setenv("TERM", c.term)
		t.Setenv("NO_COLOR", c.noColour)
		screen, terminal, err := pty.Open()
		require.NoError(t, err)
		tool := r.tool()
		tool.Out = terminal
		require.Zero(t, tool.Execute(t.Context(), []string{"status"}))
		lines := bufio.NewScanner(screen)
		for range 3 {
			lines.Scan()
		}
		assert.Contains(t, lines.Text(), c.want)
		assert.NotContains(t, r.run("status").out, "\x1b")
		_, _ = terminal.Close(), screen.Close()
	}
}

func TestWatchOutlastsARestartOfTheCollector(t *testing.T) {
	r := newRig(t)
	first, tool, status := r.serve(r.user, gpu(0)), r.tool(), make(chan int)
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		status <- tool.Execute(ctx, []string{"status", "--watch", "--interval=10ms", "--socket", r.user})
	}()
	await := func(file, text string) {
		require.Eventually(t, func() bool { return strings.Count(r.read(file), text) > 1 }, telemetrytest.Patience, time.Millisecond)
	}
	await("out", "GPU-ab0")
	require.NoError(t, first.Close())
	await("err", "no collector answers")
	r.serve(r.user, gpu(1))
	await("out", "GPU-ab1")
	interrupt()
	assert.Zero(t, <-status)
	assert.NotContains(t, r.read("out"), "\x1b")
}

func TestDoctor(t *testing.T) {
	r := newRig(t)
	alone := r.run("doctor --backends cpu")
	assert.Zero(t, alone.status)
	assert.Regexp(t, `(?s)read directly.*\ncpu +utilization, memory.*no collector answers at `+r.user, alone.out)

	f := r.serve(r.user, gpu(0))
	assert.Zero(t, r.run("doctor").status, "a sensor that a device lacks is no blind spot")
	f.change(func() {
		f.host.Devices = append(f.host.Devices, gpu(1, unseen))
		f.host.Backends = []client.Backend{
			{Name: device.BackendCUDA, Present: true, Up: true},
			{Name: device.BackendDRM, Present: true, Problem: device.ReasonAccessLost, Detail: "denied"},
			{Name: device.BackendMetal},
			{Name: device.BackendKernelLog, Present: true},
		}
	})
	assert.Equal(t, result{1, "12:00:00  from the collector at " + r.user + `
BACKEND     STATE   DETAIL
cuda        up      -
drm         down    denied
metal       absent  no such device here
kernel_log  down    errors from before the start, machine checks and out-of-memory kills go unseen

DEVICE      READ         NOT READ
GPU-ab0-cd  temperature  utilization, memory, clocks, power, throttling, fan, PCIe, ECC, driver errors
GPU-ab1-cd  -            Paused

FOR         MEND
drm         check this user's access to the device files; restart a container that has lost it
kernel_log  run as root or with CAP_SYSLOG; in a container, also add the device /dev/kmsg
GPU-ab1-cd  run devicehealth resume, or wait for the pause to end
`, ""}, r.run("doctor"))
}

func TestAPauseIsGivenAsTheReason(t *testing.T) {
	r := newRig(t)
	f := r.serve(r.user)
	f.change(func() {
		f.host.Backends = []client.Backend{{Name: device.BackendCUDA, Present: true, Problem: device.ReasonPaused}}
	})
	for _, command := range []string{"status", "doctor"} {
		assert.Regexp(t, `cuda +down +paused\n`, r.run(command).out)
	}
}
