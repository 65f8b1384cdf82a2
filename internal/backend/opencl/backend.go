// Package opencl is the backend for whatever OpenCL offers. It asks a short-lived
// probe now and then, and gives the last answer at each collection: OpenCL tells
// what a device is, not what it is doing.
package opencl

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// unlisted is no fault of the device's: OpenCL looks the same when a driver is removed or upgraded.
var unlisted = backend.Outage{Reason: device.ReasonDriverAbsent, Detail: "OpenCL no longer lists it"}

// Backend reads OpenCL devices. All its state belongs to the goroutine in Run.
type Backend struct {
	config   Config
	settings backend.Settings
	sink     backend.Sink

	known backend.Known
	// last is zero until there is something to say.
	last answer
	// collecting is true from the first collection on.
	collecting bool
	// toldOfSleep keeps that notice to one line.
	toldOfSleep bool

	probeDue *time.Timer
	// answers and cancelProbe are nil between probes.
	answers     chan answer
	cancelProbe context.CancelFunc

	pauses   backend.Pauses
	commands backend.Commands
}

// New returns a backend that does nothing until it is run.
func New(config Config, settings backend.Settings) *Backend {
	return &Backend{config: config, settings: settings, known: backend.Known{}, pauses: backend.Pauses{}, commands: make(backend.Commands)}
}

// Run implements [backend.Backend].
func (b *Backend) Run(ctx context.Context, due <-chan struct{}, sink backend.Sink) {
	b.sink, b.probeDue = sink, time.NewTimer(0)
	defer b.stopProbe()
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
			b.collecting = true
			b.report()
		case <-b.probeDue.C:
			b.probeIfAllowed(ctx)
		case a := <-b.answers:
			b.cancelProbe()
			b.answers, b.cancelProbe = nil, nil
			if ctx.Err() == nil {
				b.take(a, b.config.Interval)
			}
		case command := <-b.commands:
			command()
		}
	}
}

func (b *Backend) probeIfAllowed(ctx context.Context) {
	if left := b.pauses.Left(); left > 0 {
		b.probeDue.Reset(left)
		return
	}
	if b.waitsForWaking() {
		return
	}
	answers := make(chan answer, 1)
	ctx, b.cancelProbe = context.WithCancel(ctx)
	b.answers = answers
	go func() { answers <- ask(ctx, b.config.InitTimeout) }()
}

func (b *Backend) waitsForWaking() bool {
	if b.config.WakeDevices {
		return false
	}
	address := sleeper(host.Root(b.settings.RootPath))
	if address == "" {
		return false
	}
	if !b.toldOfSleep {
		b.toldOfSleep = true
		b.settings.Logger.Info("OpenCL is not asked while a GPU is asleep, unless wake_devices is set", zap.String("gpu", address))
	}
	b.take(failed(device.ReasonSuspended, "asking OpenCL would wake the GPU at "+address), min(b.settings.Interval, b.config.Interval))
	return true
}

func (b *Backend) stopProbe() {
	if b.answers != nil {
		b.cancelProbe()
		<-b.answers
		b.answers, b.cancelProbe = nil, nil
	}
}

// take replaces the last answer. The first, and a change of fortune, do not wait for a collection.
func (b *Backend) take(a answer, nextProbe time.Duration) {
	news := a.problem.Reason != b.last.problem.Reason || len(a.devices) != len(b.last.devices)
	b.last = a
	b.probeDue.Reset(nextProbe)
	if news && b.collecting {
		b.report()
	}
}

func (b *Backend) report() {
	report := backend.Report{Devices: b.known.Account(b.last.devices, cmp.Or(b.last.problem, unlisted), b.settings.Wanted)}
	switch problem := b.last.problem; {
	case problem.Reason == device.ReasonDriverAbsent && !b.settings.Named && len(b.known) == 0:
		report.Complete = true
	case problem.Reason != device.ReasonNone:
		report.Presence, report.Problem = backend.Down, problem
	case len(b.last.devices) > 0:
		report.Presence, report.Complete = backend.Up, true
	}
	b.sink.Report(report)
}
