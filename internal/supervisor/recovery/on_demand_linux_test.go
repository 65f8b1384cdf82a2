package recovery

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestRecoveryOnDemand(t *testing.T) {
	allocate := func(gpu int) func(*fakeDevices) {
		return func(d *fakeDevices) { d.snapshots[gpu].SlurmJobs = []device.SlurmJob{{ID: "42"}} }
	}
	withFault := func(state device.State, reason device.Reason) func(*fakeDevices) {
		return func(d *fakeDevices) { d.snapshots[0].Fault = device.Fault{State: state, Reason: reason} }
	}
	for name, c := range map[string]struct {
		change func(*fakeDevices)
		step   *client.RecoveryStep
		// want matches the error, or the steps and the outcome.
		want   string
		resets int
	}{
		"needs every step":         {func(*fakeDevices) {}, nil, "^soft .*faulty.*hard .*faulty.*full ; true$", 2},
		"degraded":                 {withFault(device.StateDegraded, device.ReasonNVLinkDown), nil, "full ; true$", 2},
		"fit":                      {withFault(device.StateOK, device.ReasonNone), nil, "^soft ; true$", 0},
		"fit, with a step":         {withFault(device.StateOK, device.ReasonNone), new(client.StepHard), "^hard ; true$", 1},
		"no reset can help":        {withFault(device.StateFailed, device.ReasonTestFailed), nil, "^soft [^;]*; false$", 0},
		"a process":                {func(d *fakeDevices) { d.occupants["GPU-0"] = []int32{7} }, new(client.StepHard), "refused: GPU 0 has a process", 0},
		"allocated":                {allocate(0), new(client.StepHard), "refused: GPU 0 is allocated to Slurm job 42", 0},
		"another GPU is allocated": {allocate(1), nil, "full it was not run, because GPU 1 is allocated.*false$", 1},
		"an instance is allocated": {func(d *fakeDevices) {
			d.snapshots[1].Parent = "GPU-0"
			d.snapshots[1].Allocations = []device.Allocation{{Namespace: "ml", Pod: "trainer"}}
		}, new(client.StepHard), "refused: .* the pod ml/trainer", 0},
		"unreadable":     {func(d *fakeDevices) { d.snapshots[0].Availability = device.AvailabilityUnknown }, nil, "refused: the collector cannot read", 0},
		"a MIG instance": {func(d *fakeDevices) { d.snapshots[0].Parent = "GPU-1" }, nil, "refused: .*give its GPU, GPU-1", 0},
		"another driver": {func(d *fakeDevices) { d.snapshots[0].Backend = device.BackendDRM }, nil, "refused: .*cannot be reset", 0},
	} {
		devices := newFakeDevices()
		c.change(devices)
		m := newManager(t, devices, Config{Hard: command.Line{"true"}, Full: command.Line{"true"}, Timeout: time.Minute})
		m.SendEvent = func(*watchdog.Event) {}
		m.Start(t.Context())
		outcome, err := m.Recover(t.Context(), new(devices.snapshots[0]), client.RecoveryRequest{Step: c.step})
		var got string
		for _, result := range outcome.Steps {
			got += fmt.Sprintf("%v %s; ", result.Step, result.Error)
		}
		got += strconv.FormatBool(outcome.Recovered)
		if err != nil {
			got = err.Error()
		}
		assert.Regexp(t, c.want, got, name)
		assert.Equal(t, c.resets, devices.resets, name)
	}
}

func TestNoStepRunsForACallerWhoHasLeft(t *testing.T) {
	devices := newFakeDevices()
	m := newManager(t, devices, DefaultConfig())
	m.Start(t.Context())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := m.Recover(ctx, &devices.snapshots[0], client.RecoveryRequest{})
	require.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, devices.calls)
}
