// Package cuda is the backend for NVIDIA GPUs. It never calls NVML itself: package reader does, in a probe.
package cuda

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// Description describes the backend.
var Description = backend.Description{
	Name:             device.BackendCUDA,
	Vendors:          []string{"NVIDIA"},
	Kinds:            []device.Kind{device.KindGPU},
	Formula:          func(c *health.Config) health.Formula { return health.GPUFormula(&c.Steps, &c.Weights.CUDA) },
	ResettableDriver: inventory.NVIDIADriver,
}

// Backend reads NVIDIA GPUs. Each NVML index is a slot.
type Backend struct {
	config     Config
	settings   backend.Settings
	listener   backend.Listener
	startProbe func(group string, maxStuck int) (nvmlProbe, error)

	mu sync.Mutex
	// shared is nil between probes.
	shared *sharedProbe
	// gpus is by NVML index. It is replaced when the driver lists another number of GPUs, which renumbers them.
	gpus []*gpu
	// noPCIeSamplesUntil is set when the call for a PCIe rate may have hung or crashed a probe.
	noPCIeSamplesUntil time.Time
}

var (
	_ backend.ProbeBackend     = (*Backend)(nil)
	_ backend.Pausable         = (*Backend)(nil)
	_ backend.Notifier         = (*Backend)(nil)
	_ backend.MissingExplainer = (*Backend)(nil)
	_ backend.CountingAuditor  = (*Backend)(nil)
)

// gpu is what the backend remembers about one NVML index. The backend's lock guards it.
type gpu struct {
	backend.Slot
	index int
	// card is set if the kernel may suspend the GPU.
	card inventory.PCIDevice
	// slowToAttach gives the shared probe init_timeout to open a GPU that was slow to open in a retry.
	slowToAttach bool
}

// New returns a backend that starts no probe until it is read.
func New(config Config, settings backend.Settings) *Backend {
	return &Backend{config: config, settings: settings, startProbe: startProbe}
}

// Notify implements [backend.Notifier].
func (b *Backend) Notify(listener backend.Listener) { b.listener = listener }

// Read implements [backend.Backend]. It starts the shared probe if none is running.
func (b *Backend) Read(ctx context.Context, progress backend.Progress) (backend.Result, error) {
	shared := b.sharedProbe()
	if shared != nil && shared.outdated.Load() {
		b.closeShared()
		shared = nil
	}
	if shared == nil {
		if err := b.openShared(ctx, progress); err != nil {
			return backend.Result{}, err
		}
	} else if exit := shared.exit.Load(); exit != nil {
		b.closeShared()
		failure := crashFailure(exit)
		if failure.Reason == device.ReasonUnresponsive {
			// No GPU was being read.
			b.blamePCIeSampling(failure)
		}
		return backend.Result{}, failure
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	slots := make([]*backend.Slot, len(b.gpus))
	for i, g := range b.gpus {
		slots[i] = &g.Slot
	}
	return backend.Result{Slots: slots}, nil
}

func (b *Backend) openShared(ctx context.Context, progress backend.Progress) error {
	cards := inventory.NVIDIAGPUs(b.settings.Root)
	bound := slices.DeleteFunc(slices.Clone(cards), func(card inventory.PCIDevice) bool { return card.Driver() == "" })
	if len(bound) > 0 && !slices.ContainsFunc(bound, func(card inventory.PCIDevice) bool { return !card.IsAsleep() }) {
		// Initializing NVML would wake them.
		return backend.Fail(device.ReasonSuspended, "")
	}
	p, count, failure := b.connect(ctx, progress, sharedGroup, maxStuckShared)
	if failure != nil {
		failure.NoHardware = len(cards) == 0 && !failure.OwnLimit && failure.Probe == backend.NoProbeFault && failure.Reason != device.ReasonDriverMismatch
		return failure
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.shared = newSharedProbe(p, b.listener)
	if count != len(b.gpus) {
		b.gpus = make([]*gpu, count)
		for index := range b.gpus {
			b.gpus[index] = b.newGPU(index)
		}
	}
	return nil
}

func (b *Backend) newGPU(index int) *gpu {
	g := &gpu{index: index}
	g.Name = fmt.Sprint("nvidia-", index)
	g.Placeholder = placeholder(g.Name, index)
	g.Read = func(ctx context.Context, progress backend.Progress) (backend.Reading, error) {
		return b.readAlone(ctx, progress, g)
	}
	return g
}

func placeholder(id string, index int) device.Identity {
	return device.Identity{ID: id, Kind: device.KindGPU, Backend: device.BackendCUDA, Vendor: "NVIDIA", Index: index}
}

// ExplainMissing implements [backend.MissingExplainer].
func (*Backend) ExplainMissing(*device.Identity) health.Outage {
	return health.Outage{Reason: device.ReasonVanished, Detail: "the driver no longer lists the GPU"}
}

// Release implements [backend.Pausable].
func (b *Backend) Release() error {
	b.closeShared()
	return probe.WaitForKilled()
}

func (b *Backend) sharedProbe() *sharedProbe {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.shared
}

func (b *Backend) closeShared() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shared != nil {
		b.shared.close()
		b.shared = nil
	}
}
