// Package metal is the backend for a Mac's GPUs. It parses the output of the system
// commands ioreg and notifyutil, so it needs neither root nor cgo.
package metal

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

var (
	notAMac = health.Outage{Reason: device.ReasonDriverAbsent, Detail: "Metal is on macOS only: take metal out of backends"}
	noGPU   = health.Outage{Reason: device.ReasonDriverAbsent, Detail: "macOS lists no GPU: give a virtual Mac a graphics device, or take metal out of backends"}
)

// Description describes the backend.
var Description = backend.Description{Name: device.BackendMetal, Kinds: []device.Kind{device.KindGPU}, Formula: formula}

// Config is the metal section of backends, which has no keys.
type Config struct{}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{} }

// Backend reads a Mac's GPUs.
type Backend struct {
	root host.Root
	// registry and notifyutil are nil on other systems.
	registry   *registry
	notifyutil *program
	foundGPU   bool
}

var _ backend.MissingExplainer = (*Backend)(nil)

// New returns the backend.
func New(_ Config, settings backend.Settings) *Backend {
	if runtime.GOOS != "darwin" {
		return &Backend{}
	}
	return newForMac(settings.Root, "/usr/sbin/ioreg", "/usr/bin/notifyutil")
}

func newForMac(root host.Root, ioreg, notifyutil string) *Backend {
	return &Backend{root: root, registry: &registry{ioreg: newProgram(ioreg)}, notifyutil: newProgram(notifyutil)}
}

// Read implements [backend.Backend].
func (b *Backend) Read(ctx context.Context, progress backend.Progress) (backend.Result, error) {
	if b.registry == nil {
		return backend.Result{IfNoDevices: notAMac}, nil
	}
	var (
		hostReadings device.Readings
		hostErr      error
		hostRead     sync.WaitGroup
	)
	hostRead.Go(func() { hostReadings, hostErr = readHost(b.root.Context(ctx), b.notifyutil) })
	gpus, err := b.registry.gpus(ctx, progress)
	hostRead.Wait()
	b.foundGPU = b.foundGPU || len(gpus) > 0
	_, hung := errors.AsType[backend.DeadlineError](err)
	switch {
	case hung:
		// ioreg gets its data from the GPUs' drivers, so a hang is the only error that is attributed to the GPUs.
		return backend.Result{}, backend.Fail(device.ReasonUnresponsive, err.Error())
	case err != nil:
		return backend.Result{}, err
	case !b.foundGPU:
		return backend.Result{}, &backend.Failure{Outage: noGPU, NoHardware: true}
	}

	var result backend.Result
	ids := backend.NameIDs{}
	now := time.Now()
	for _, g := range gpus {
		result.Observations = append(result.Observations, health.Observation{Identity: g.identity(ids), Time: now, Readings: append(g.readings(), hostReadings...)})
	}
	slices.SortFunc(result.Observations, func(a, b health.Observation) int { return cmp.Compare(a.ID, b.ID) })
	if hostErr != nil {
		result.Problem = health.Outage{Reason: device.ReasonNoSensors, Detail: hostErr.Error()}
	}
	return result, nil
}

// ExplainMissing implements [backend.MissingExplainer].
// A missing GPU is not a fault, because external GPUs can be unplugged.
func (*Backend) ExplainMissing(*device.Identity) health.Outage {
	return health.Outage{Reason: device.ReasonDriverAbsent, Detail: "macOS no longer lists the GPU"}
}
