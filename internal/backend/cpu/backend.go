// Package cpu is the backend for the host's processors and memory, and for its processes.
package cpu

import (
	"context"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// Backend reads the host and the selected processes.
type Backend struct {
	config   Config
	settings backend.Settings
}

// New returns a backend that does nothing until it is run.
func New(config Config, settings backend.Settings) *Backend {
	return &Backend{config: config, settings: settings}
}

// Run implements [backend.Backend].
func (b *Backend) Run(ctx context.Context, due <-chan struct{}, sink backend.Sink) {
	root := host.Root(b.settings.RootPath)
	ctx = root.Context(ctx)
	machine := newMachine(ctx, root)
	processes := newProcesses(b.config, root, &b.settings)
	read := func() backend.Report {
		observation, capacity := machine.read(ctx)
		if observation.Outage != (backend.Outage{}) {
			return backend.Report{Presence: backend.Down, Problem: observation.Outage, Devices: []backend.Observation{observation}}
		}
		return backend.Report{Presence: backend.Up, Complete: true, Devices: append([]backend.Observation{observation}, processes.read(ctx, capacity)...)}
	}
	// Utilization is a difference, and this gives the first collection something to take it from.
	read()
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
			sink.Report(read())
		}
	}
}
