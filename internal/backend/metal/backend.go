// Package metal is the backend for a Mac's GPUs. It reads what two of the system's
// commands print, and so needs neither root nor cgo.
package metal

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// searchInterval is how often a Mac with no GPU is looked at, unless the backend is named.
const searchInterval = time.Minute

var (
	notAMac = backend.Outage{Reason: device.ReasonDriverAbsent, Detail: "Metal is on macOS only: take metal out of backends"}
	noGPU   = backend.Outage{Reason: device.ReasonDriverAbsent, Detail: "macOS lists no GPU: give a virtual Mac a graphics device, or take metal out of backends"}
	// unlisted is no fault, since an external GPU is unplugged as a matter of course.
	unlisted = backend.Outage{Reason: device.ReasonDriverAbsent, Detail: "macOS no longer lists it"}
)

// Config is the metal section of backends, which has no keys.
type Config struct{}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{} }

// Backend reads a Mac's GPUs.
type Backend struct {
	settings backend.Settings
	// registry and notifyutil are nil on another system.
	registry   *registry
	notifyutil *program

	known backend.Known
	// silentSince is when ioreg was first asked in vain, and searchedAt when it last found no GPU.
	silentSince, searchedAt time.Time
}

// New returns a backend that does nothing until it is run.
func New(_ Config, settings backend.Settings) *Backend {
	if runtime.GOOS != "darwin" {
		return &Backend{settings: settings}
	}
	return onMac(settings, "/usr/sbin/ioreg", "/usr/bin/notifyutil")
}

func onMac(settings backend.Settings, ioreg, notifyutil string) *Backend {
	return &Backend{
		settings: settings, known: backend.Known{},
		registry: &registry{ioreg: newProgram(ioreg, settings.Timeout)}, notifyutil: newProgram(notifyutil, settings.Timeout),
	}
}

// Run implements [backend.Backend].
func (b *Backend) Run(ctx context.Context, due <-chan struct{}, sink backend.Sink) {
	ctx = host.Root(b.settings.RootPath).Context(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
			// A read that shutdown cut short says nothing of the GPUs.
			if report := b.read(ctx); ctx.Err() == nil {
				sink.Report(report)
			}
		}
	}
}

func (b *Backend) read(ctx context.Context) backend.Report {
	if b.registry == nil {
		return b.nothing(notAMac)
	}
	if !b.settings.Named && time.Since(b.searchedAt) < searchInterval {
		return b.nothing(noGPU)
	}
	var (
		began      = time.Now()
		host       device.Readings
		hostErr    error
		concurrent sync.WaitGroup
	)
	concurrent.Go(func() { host, hostErr = readHost(ctx, b.notifyutil) })
	gpus, err := b.registry.gpus(ctx)
	concurrent.Wait()
	if problem := b.outage(err, began); err != nil {
		return backend.Report{Presence: backend.Down, Problem: problem, Devices: b.known.Account(nil, problem, b.settings.Wanted)}
	}
	if len(gpus) == 0 && len(b.known) == 0 {
		b.searchedAt = began
		return b.nothing(noGPU)
	}

	found, slugs := make(map[string]backend.Observation, len(gpus)), backend.Slugs{}
	for _, g := range gpus {
		identity := g.identity(slugs)
		found[identity.ID] = backend.Observation{Identity: identity, Readings: append(g.readings(), host...)}
	}
	report := backend.Report{Presence: backend.Up, Complete: true, Devices: b.known.Account(found, unlisted, b.settings.Wanted)}
	if hostErr != nil {
		report.Presence, report.Problem = backend.Down, backend.Outage{Reason: device.ReasonNoSensors, Detail: hostErr.Error()}
	}
	return report
}

func (b *Backend) nothing(why backend.Outage) backend.Report {
	if b.settings.Named {
		return backend.Report{Presence: backend.Down, Problem: why}
	}
	return backend.Report{Complete: true}
}

// outage holds only a missed deadline against the GPUs: their drivers answer ioreg themselves.
func (b *Backend) outage(err error, began time.Time) backend.Outage {
	if errors.Is(err, errNoAnswer) {
		b.silentSince = cmp.Or(b.silentSince, began)
		return backend.Outage{Reason: device.ReasonUnresponsive, Detail: err.Error(), Silence: time.Since(b.silentSince)}
	}
	b.silentSince = time.Time{}
	if err != nil {
		return backend.Outage{Reason: device.ReasonNotRead, Detail: err.Error()}
	}
	return backend.Outage{}
}
