// Package monitor keeps the latest snapshot of every device. It assesses each observation from
// the runner, adds the errors from the driver and the kernel log, and sends an event for each change.
package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/workloads"
)

// Settings configures a monitor.
type Settings struct {
	// Runner's FailedBefore is filled in from Stored.
	Runner   runner.Settings
	Backends []backend.Instance
	Assessor *health.Assessor
	Root     host.Root
	// Workloads may be nil.
	Workloads *workloads.Resolver
	// Stored is the state of each device from before the collector started, and of the GPUs that have left since.
	Stored map[string]state.Device
	// Record stores a change and sends its events. It must not block.
	Record func(state.DeviceChange)
}

// Monitor is safe for concurrent use.
type Monitor struct {
	*runner.Runner
	settings Settings
	logger   *zap.Logger
	// These channels are returned by the methods with the same names.
	collections chan struct{}
	ready       chan time.Time
	verdicts    chan struct{}
	known       chan struct{}

	mu       sync.Mutex
	backends []*trackedBackend
	// kernelLog and kubelet are reported with the backends, although they have no devices.
	kernelLog, kubelet BackendState
	batch              batch
	// extraReadings holds what a generic backend adds to other backends' devices, by their ids.
	extraReadings map[string]device.Readings
	bursts        map[burstKey]*burst
	// unclaimed holds one of each error that matters for a device that no backend has listed yet.
	unclaimed []unclaimedError
	pcie      pcieBus
	// running is the context of Run, for the work that the monitor starts itself.
	running context.Context
}

// New returns a monitor that reads nothing until it is run.
func New(settings Settings) *Monitor {
	if settings.Stored == nil {
		settings.Stored = map[string]state.Device{}
	}
	m := &Monitor{
		settings: settings, logger: settings.Runner.Logger,
		collections: make(chan struct{}, 1), ready: make(chan time.Time, 1), verdicts: make(chan struct{}, 1), known: make(chan struct{}),
		kernelLog: BackendState{Backend: device.BackendKernelLog}, kubelet: BackendState{Backend: device.BackendKubelet},
		extraReadings: map[string]device.Readings{}, bursts: map[burstKey]*burst{},
		pcie: pcieBus{latest: map[pcieKey]pcieRecord{}, countsDue: make(chan struct{}, 1), countsWanted: make(chan struct{}, 1)},
	}
	for _, instance := range settings.Backends {
		m.backends = append(m.backends, &trackedBackend{monitor: m, description: instance.Description, state: BackendState{Backend: instance.Name}})
	}
	for _, id := range slices.Sorted(maps.Keys(settings.Stored)) {
		// Restarting the collector fixes nothing. A device with no address was only a placeholder.
		if stored := settings.Stored[id]; stored.Health.Failed() && stored.Identity.PCIAddress != "" {
			settings.Runner.FailedBefore = append(settings.Runner.FailedBefore, stored.Identity)
		}
	}
	m.Runner = runner.New(settings.Runner, settings.Backends, m)
	return m
}

// Run reads the backends until the context ends, and returns when they have stopped.
func (m *Monitor) Run(ctx context.Context) {
	m.mu.Lock()
	m.running = ctx
	m.closeKnownIfAllListed()
	m.mu.Unlock()
	var counting sync.WaitGroup
	defer counting.Wait()
	counting.Go(func() { m.followPCIeCounts(ctx) })
	m.Runner.Run(ctx)
}

// Verdicts signals after a verdict or the state of a backend has changed.
func (m *Monitor) Verdicts() <-chan struct{} { return m.verdicts }

// Known is closed once every backend has listed its devices, or has failed to.
func (m *Monitor) Known() <-chan struct{} { return m.known }

func (m *Monitor) allListed() bool {
	return !slices.ContainsFunc(m.backends, func(b *trackedBackend) bool { return !b.listed })
}

func (m *Monitor) closeKnownIfAllListed() {
	select {
	case <-m.known:
		return
	default:
	}
	if !m.allListed() {
		return
	}
	close(m.known)
	m.limitAbsentGPUs()
	for i := range m.unclaimed {
		m.addDeviceOf(&m.unclaimed[i])
	}
	var identities []device.Identity
	for d := range m.devices {
		identities = append(identities, d.snapshot.Identity)
	}
	for _, selector := range m.settings.Runner.Filter.UnmatchedIncludes(identities) {
		m.logger.Warn("An entry of devices::include matches no device on this host", zap.String("problem", string(selector)))
	}
}

// devices yields the devices of every backend.
func (m *Monitor) devices(yield func(*trackedDevice) bool) {
	for _, b := range m.backends {
		for _, d := range b.devices {
			if !yield(d) {
				return
			}
		}
	}
}

// find returns the device with an id or a PCI address. For a MIG instance it returns the GPU, which has the verdict.
func (m *Monitor) find(name string) *trackedDevice {
	for d := range m.devices {
		if d.snapshot.Is(name) {
			return cmp.Or(d.parent(), d)
		}
	}
	return nil
}

// signal wakes the goroutine that receives from a channel of capacity 1.
func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
