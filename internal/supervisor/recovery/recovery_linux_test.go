package recovery

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var needsReset = device.Fault{State: device.StateFailed, Reason: device.ReasonResetRequired, Action: device.ActionResetDevice}

// fakeDevices has two GPUs, of which the first needs a reset. The second attempt to reset it fixes it.
type fakeDevices struct {
	mu        sync.Mutex
	snapshots []device.Snapshot
	occupants map[string][]int32
	calls     []string
	resets    int
}

func newFakeDevices() *fakeDevices {
	d := &fakeDevices{occupants: map[string][]int32{"GPU-0": {}, "GPU-1": {}}}
	for index := range 2 {
		d.snapshots = append(d.snapshots, device.Snapshot{
			Identity:     device.Identity{ID: fmt.Sprint("GPU-", index), Index: index, PCIAddress: fmt.Sprintf("0000:0%d:00.0", index+1)},
			Availability: device.AvailabilityOnline, Fault: device.Fault{State: device.StateOK},
		})
	}
	d.snapshots[0].Fault = needsReset
	return d
}

// Latest returns snapshots that are newer than any step.
func (d *fakeDevices) Latest() monitor.Collection {
	d.mu.Lock()
	defer d.mu.Unlock()
	snapshots := slices.Clone(d.snapshots)
	for i := range snapshots {
		snapshots[i].Time = time.Now().Add(time.Second)
	}
	return monitor.Collection{Snapshots: snapshots}
}

func (d *fakeDevices) Occupants(context.Context) (map[string][]int32, error) { return d.occupants, nil }

func (d *fakeDevices) record(call string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls = append(d.calls, call)
}

func (d *fakeDevices) Pause(context.Context, runner.Pauser, time.Duration) error {
	d.record("pause")
	return nil
}

func (d *fakeDevices) Resume(context.Context, runner.Pauser) error {
	d.record("resume")
	return nil
}

func (d *fakeDevices) ExpectReset(id string) {
	d.record("reset " + id)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.resets++
	if d.resets == 2 {
		d.snapshots[0].Fault = device.Fault{State: device.StateOK}
	}
}

func newManager(t *testing.T, devices *fakeDevices, config Config, options ...watchdog.Option) *Manager {
	store := state.Open(t.Context(), nil, component.MustNewIDWithName("test", rand.Text()), "", zap.NewNop())
	m := &Manager{
		Config: &config, Devices: devices, Drivers: map[device.Backend]string{device.BackendCUDA: "nvidia"}, Root: host.Root(t.TempDir()),
		Watchdog: watchdog.New(options...), Store: store, Logger: zap.NewNop(),
	}
	t.Cleanup(func() {
		m.Watchdog.Close()
		m.Close()
		assert.NoError(t, store.Close(context.Background(), time.Minute))
	})
	return m
}

func TestStepsEscalateUntilOneFixesTheGPU(t *testing.T) {
	devices := newFakeDevices()
	events := make(chan watchdog.Event, 16)
	config := Config{Hard: command.Line{"true"}, Full: command.Line{"echo", "reloaded"}, Timeout: time.Minute, Delay: time.Millisecond}
	newManager(t, devices, config, watchdog.WithJournal(func(entry watchdog.Entry) {
		for _, e := range entry.Events {
			events <- e
		}
	})).Reconsider()

	var restarts []watchdog.Event
	for e := <-events; e.Kind != watchdog.EventRecovery; e = <-events {
		require.NotEqual(t, watchdog.EventPermanentFailure, e.Kind)
		if e.Kind == watchdog.EventRestart {
			restarts = append(restarts, e)
		}
	}
	require.Len(t, restarts, 3)
	assert.Contains(t, restarts[0].Detail, "the soft step failed: the device is still faulty")
	assert.Contains(t, restarts[1].Detail, "the hard step failed")
	assert.Equal(t, "reloaded GPU-0", restarts[2].Command.Output)
	assert.Equal(t, []string{"pause", "resume", "pause", "reset GPU-0", "resume", "pause", "reset GPU-0", "resume"}, devices.calls)
}

func TestOnlyALiveRequestForAResetOfAWholeGPUStartsRecovery(t *testing.T) {
	for name, change := range map[string]func(*device.Snapshot){
		"another action":        func(s *device.Snapshot) { s.Fault.Action = device.ActionInspect },
		"from before the start": func(s *device.Snapshot) { s.Fault.Replayed = true },
		"unreadable":            func(s *device.Snapshot) { s.Availability = device.AvailabilityUnknown },
		"a MIG instance":        func(s *device.Snapshot) { s.Parent = "GPU-1" },
		"another driver":        func(s *device.Snapshot) { s.Backend = device.BackendDRM },
	} {
		devices := newFakeDevices()
		change(&devices.snapshots[0])
		m := newManager(t, devices, DefaultConfig())
		m.Reconsider()
		assert.Empty(t, m.Store.Targets(), name)
	}
}

func TestAStepWaitsIfItMightEndSomeonesWork(t *testing.T) {
	const (
		hiddenCard     = "sys/bus/pci/devices/0000:09:00.0"
		unknownHolders = "the driver cannot list the processes on GPU 0, and /proc does not show them"
	)
	unlistedWithOpenFile := func(program, path string) func(*fakeDevices, host.Root) {
		return func(d *fakeDevices, root host.Root) {
			delete(d.occupants, "GPU-0")
			d.snapshots[0].Node = "nvidia1"
			telemetrytest.Tree(t, string(root), map[string]string{"proc/7/comm": program})
			require.NoError(t, os.Symlink("2", root.Path("proc/self")))
			require.NoError(t, os.Mkdir(root.Path("proc/7/fd"), 0o700))
			require.NoError(t, os.Symlink(path, root.Path("proc/7/fd/3")))
		}
	}
	for name, c := range map[string]struct {
		change     func(*fakeDevices, host.Root)
		hard, full string
	}{
		"idle": {change: func(*fakeDevices, host.Root) {}},
		"a process on the GPU": {
			func(d *fakeDevices, _ host.Root) { d.occupants["GPU-0"] = []int32{7} }, "GPU 0 has a process", "GPU 0 has a process",
		},
		"a process on another GPU": {func(d *fakeDevices, _ host.Root) { d.occupants["GPU-1"] = []int32{7} }, "", "GPU 1 has a process"},
		"another GPU cannot be asked": {
			func(d *fakeDevices, _ host.Root) { delete(d.occupants, "GPU-1") }, "", "the driver cannot list the processes on GPU 1, and /proc does not show them",
		},
		"the GPU cannot be asked, and is not open":                              {change: unlistedWithOpenFile("python", "/dev/nvidia10")},
		"the GPU cannot be asked, and is open":                                  {unlistedWithOpenFile("python", "/dev/nvidia1"), "GPU 0 has a process", "GPU 0 has a process"},
		"the GPU cannot be asked, and only a service of the driver has it open": {change: unlistedWithOpenFile("nvidia-persiste", "/dev/nvidia1")},
		"the GPU cannot be asked, and some descriptors cannot be read": {func(d *fakeDevices, root host.Root) {
			unlistedWithOpenFile("python", "/dev/null")(d, root)
			telemetrytest.Tree(t, string(root), map[string]string{"proc/8/fd": ""})
		}, unknownHolders, unknownHolders},
		"another GPU is off the bus": {change: func(d *fakeDevices, _ host.Root) {
			delete(d.occupants, "GPU-1")
			d.snapshots[1].Fault.Reason = device.ReasonLost
		}},
		"a GPU is hidden": {func(_ *fakeDevices, root host.Root) {
			telemetrytest.Tree(t, string(root), map[string]string{hiddenCard + "/class": "0x030200"})
			require.NoError(t, os.Symlink("../../drivers/nvidia", root.Path(hiddenCard, "driver")))
		}, "", "the GPU at 0000:09:00.0 is hidden from the collector"},
	} {
		devices := newFakeDevices()
		m := newManager(t, devices, Config{Hard: command.Line{"true"}, Full: command.Line{"true"}})
		c.change(devices, m.Root)
		var reasons []string
		for _, step := range m.steps() {
			reasons = append(reasons, m.reasonToWait(t.Context(), &devices.snapshots[0], step))
		}
		assert.Equal(t, []string{"", c.hard, c.full}, reasons, name)
	}
}
