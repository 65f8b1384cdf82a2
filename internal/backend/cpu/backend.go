// Package cpu is the backend for the host's processors and memory, and for its processes.
package cpu

import (
	"context"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// Description describes the backend.
var Description = backend.Description{
	Name:  device.BackendCPU,
	Kinds: []device.Kind{device.KindCPU, device.KindProcess},
	Formula: func(c *health.Config) health.Formula {
		return health.Formula{Subtractive: true, Factors: []health.Factor{
			health.UtilizationFactor(c.Steps.CPUUtilization.Value, 1),
			health.MemoryFactor(c.Steps.CPUMemory.Value, 1),
			{Name: device.FactorThreads, Measure: health.Reading(device.Threads, 1), Value: c.Steps.Threads.Value, Weight: 1, Cause: health.CauseWith("", " threads")},
		}}
	},
}

// Backend reads the host and the selected processes.
type Backend struct {
	root host.Root
	// machine is nil until the first read.
	machine   *machine
	processes *processTracker
}

// New returns the backend.
func New(config Config, settings backend.Settings) *Backend {
	return &Backend{root: settings.Root, processes: newProcessTracker(config, settings.Root, &settings)}
}

// Read implements [backend.Backend].
func (b *Backend) Read(ctx context.Context, _ backend.Progress) (backend.Result, error) {
	// A cancelled read would drop processes that still exist.
	ctx = context.WithoutCancel(ctx)
	if b.machine == nil {
		b.machine = newMachine(b.root.Context(ctx), b.root)
	}
	observation, capacity := b.machine.read(ctx)
	result := backend.Result{Observations: []health.Observation{observation}, Problem: observation.Outage}
	if observation.Outage.Reason == device.ReasonNone {
		result.Observations = append(result.Observations, b.processes.read(ctx, capacity)...)
	}
	return result, nil
}
