// Package runner reads every backend on one schedule. It owns the deadlines, retries, pauses and
// quarantine, measures how long a device has been silent, and remembers devices that disappear.
//
// Each backend has a worker with two goroutines: one calls the backend and may block for ever,
// and the other checks deadlines. So a backend that hangs delays no other, and is still reported.
//
// The package uses these terms:
//
//   - A slot is a place where a driver lists a device, such as an NVML index.
//   - The shared probe is the child process that reads a backend's slots in turn. One pass over them is a batch.
//   - A device that hangs or crashes the shared probe is quarantined: it is left out of the batches.
//   - A retry reads one failing device with a new probe of its own.
//   - A rescan starts a new probe only to see whether the driver lists a missing device again.
//   - Silence is the time for which a device has not answered.
package runner

import (
	"context"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Settings configures a runner.
type Settings struct {
	Interval, InitialDelay time.Duration
	// Timeout is how long a device may take to answer a call.
	Timeout time.Duration
	// SilentAfter is the silence that makes a device failed. It is reported at once, not at the next collection.
	SilentAfter time.Duration
	// Named is true if the configuration lists the backends, so that one with no devices is a problem.
	Named bool
	// Filter may be nil.
	Filter *inventory.Filter
	// FailedBefore lists the devices that had failed before the collector started.
	// They are reported even if their driver no longer lists them.
	FailedBefore []device.Identity
	// Watchdog restarts the shared probes.
	Watchdog *watchdog.Watchdog
	Logger   *zap.Logger
	Problems *problem.List
}

// StaleAfter is the time in which a working backend gets past a device that hangs and starts a new probe.
func (s *Settings) StaleAfter() time.Duration { return s.Timeout + max(2*s.Interval, time.Second) }

// Sink receives what the runner finds.
type Sink interface {
	// CollectionStarted is called at each interval, before the backends are read.
	CollectionStarted()
	// Report is called for each backend after that, and also whenever something changes in between.
	Report(Report)
	// DeviceError receives an error that a driver reported.
	DeviceError(device.Error)
}

// Runner reads a fixed set of backends.
type Runner struct {
	settings Settings
	sink     Sink
	workers  []*worker
	pauses   pauses
	// frozenAt is when the collector last continued after a freeze. It is zero if that is not recent.
	frozenAt time.Time
}

// New returns a runner that reads nothing until it is run.
func New(settings Settings, backends []backend.Instance, sink Sink) *Runner {
	r := &Runner{settings: settings, sink: sink, pauses: pauses{until: map[Pauser]time.Time{}}}
	for _, instance := range backends {
		r.workers = append(r.workers, newWorker(&r.settings, instance, sink))
	}
	return r
}

// Run reads the backends until the context ends, and returns when they have stopped.
func (r *Runner) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for _, w := range r.workers {
		workers.Go(func() { w.readLoop(ctx) })
		workers.Go(func() { w.deadlineLoop(ctx) })
	}
	select {
	case <-time.After(r.settings.InitialDelay):
	case <-ctx.Done():
		return
	}
	ticker := time.NewTicker(r.settings.Interval)
	defer ticker.Stop()
	for {
		r.sink.CollectionStarted()
		for _, w := range r.workers {
			w.collect()
		}
		select {
		case due := <-ticker.C:
			r.reportFreeze(time.Since(due))
		case <-ctx.Done():
			return
		}
	}
}

// ReadNow asks for an extra read of one backend. It does not block, so a [Sink] may call it.
func (r *Runner) ReadNow(name device.Backend) {
	for _, w := range r.workers {
		if w.description.Name == name {
			w.ReadNow()
		}
	}
}

// AddFailed reports a device that its driver does not list, until the driver does. The detail says why
// it is missing. Like [Runner.ReadNow], it may be called by a [Sink].
func (r *Runner) AddFailed(identity device.Identity, detail string) {
	for _, w := range r.workers {
		if w.description.Name != identity.Backend {
			continue
		}
		w.mu.Lock()
		if !w.devices.has(identity.PCIAddress) && !w.devices.locateUnidentified(identity.PCIAddress) {
			w.devices.addFailed(identity, detail)
		}
		w.mu.Unlock()
		w.ReadNow()
	}
}

// Forget stops reporting a device that has vanished. It does nothing to a device that is present.
func (r *Runner) Forget(id string) {
	for _, w := range r.workers {
		w.forget(id)
	}
}

// Occupants reads the devices again, and returns the pids on each by its id.
// A device whose processes could not be listed is left out.
func (r *Runner) Occupants(ctx context.Context) (map[string][]int32, error) {
	all := map[string][]int32{}
	for _, w := range r.workers {
		select {
		case pids := <-w.queryPIDs():
			maps.Copy(all, pids)
		case <-ctx.Done():
			return all, ctx.Err()
		}
	}
	return all, nil
}

// signal wakes the goroutine that receives from a channel of capacity 1.
func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
