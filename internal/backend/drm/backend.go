// Package drm is the backend for AMD and Intel GPUs, which it reads from sysfs and hwmon.
//
// A read of one of those files runs in the card's driver, and cannot be cancelled
// if that hangs. So each is made on a goroutine that nothing waits for, and a card
// has one at a time.
package drm

import (
	"context"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// longestWait is the most that one card's readings wait for another's, so that they can leave together.
const longestWait = 250 * time.Millisecond

// Config is the drm section of backends.
type Config struct{}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{} }

// Backend reads AMD and Intel GPUs. All its state belongs to the goroutine in Run.
type Backend struct {
	settings backend.Settings
	root     host.Root
	sink     backend.Sink
	names    *names

	// nodes is what is in sys/class/drm, by name, and cards all that have been there, by address.
	nodes map[string]*node
	cards []*card
	// blind is why sys/class/drm cannot be listed.
	blind  backend.Outage
	pauses backend.Pauses

	// wanted is true from the first collection on.
	wanted bool
	// gathering is closed by the next report, and nil while none is being gathered.
	gathering chan struct{}
	// awaited counts the errands begun for that report that have yet to end.
	awaited             int
	reportDue, deadline *time.Timer

	// commands run on Run's goroutine, until stopped is closed.
	commands chan func()
	stopped  chan struct{}
}

// New returns a backend that does nothing until it is run.
func New(_ Config, settings backend.Settings) *Backend {
	root := host.Root(settings.RootPath)
	return &Backend{
		settings: settings, root: root, names: &names{root: root, found: map[model]string{}}, pauses: backend.Pauses{},
		commands: make(chan func()), stopped: make(chan struct{}),
	}
}

// Run implements [backend.Backend].
func (b *Backend) Run(ctx context.Context, due <-chan struct{}, sink backend.Sink) {
	defer close(b.stopped)
	b.sink, b.reportDue, b.deadline = sink, time.NewTimer(longestWait), time.NewTimer(b.settings.Timeout)
	// Intel's power and utilization are differences, and this gives the first collection something to take them from.
	b.collect()
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
			b.wanted = true
			b.collect()
		case command := <-b.commands:
			command()
		case <-b.reportDue.C:
			b.report()
		case <-b.deadline.C:
			b.report()
		}
	}
}

func (b *Backend) collect() {
	b.gather()
	b.scan()
	for _, c := range b.cards {
		b.read(c)
	}
	if b.awaited == 0 {
		b.report()
	}
}

// gather makes sure that a report is coming.
func (b *Backend) gather() {
	if b.gathering == nil {
		b.gathering = make(chan struct{})
		b.reportDue.Reset(min(b.settings.Interval/4, longestWait))
	}
}

// errand is work in a driver, which may never end.
type errand struct {
	// began is zero while none is under way.
	began time.Time
}

func (e *errand) busy() bool { return !e.began.IsZero() }

// send runs work on a goroutine of its own, and then on Run's the function that it returns.
func (b *Backend) send(e *errand, work func() (finish func(late bool))) {
	e.began = time.Now()
	b.awaited++
	report := b.gathering
	go func() {
		finish := work()
		ended := func() {
			late := b.overdue(e, time.Now())
			e.began = time.Time{}
			b.gather()
			finish(late)
			if report == b.gathering {
				if b.awaited--; b.awaited == 0 {
					b.report()
				}
			}
		}
		select {
		case b.commands <- ended:
		case <-b.stopped:
		}
	}()
}

func (b *Backend) overdue(e *errand, now time.Time) bool {
	return e.busy() && now.Sub(e.began) >= b.settings.Timeout
}

// report gives what is new of each card. One that is still being read follows in a later report.
func (b *Backend) report() {
	now := time.Now()
	// A host with no /sys has no cards to account for.
	report := backend.Report{Devices: make([]backend.Observation, len(b.cards)), Complete: b.listed(now) && (b.blind == backend.Outage{} || len(b.cards) == 0)}
	for i, c := range b.cards {
		report.Devices[i] = b.observe(c, now, report.Complete)
	}
	report.Presence, report.Problem = b.presence(now)
	if b.wanted {
		b.sink.Report(report)
	}

	if b.gathering != nil {
		close(b.gathering)
	}
	b.gathering, b.awaited = nil, 0
	b.reportDue.Stop()
	b.deadline.Stop()
	next := b.settings.Timeout + 1
	for _, n := range b.nodes {
		if n.busy() && !b.overdue(&n.errand, now) {
			next = min(next, b.settings.Timeout-now.Sub(n.began))
			b.deadline.Reset(next)
		}
	}
}

func (b *Backend) presence(now time.Time) (backend.Presence, backend.Outage) {
	excluded := false
	for _, n := range b.nodes {
		if excluded = excluded || n.excluded; !n.identified && b.overdue(&n.errand, now) {
			return backend.Down, backend.Outage{Reason: device.ReasonNotRead, Detail: n.dir + " does not say what it is: its driver may be hung"}
		}
	}
	switch outage := b.outage(); {
	case len(b.cards) == 0 && (!b.settings.Named || !b.listed(now)):
		return backend.Absent, backend.Outage{}
	case len(b.cards) == 0 && !excluded && b.blind == backend.Outage{}:
		return backend.Down, backend.Outage{
			Reason: device.ReasonDriverAbsent,
			Detail: "no card in " + b.root.Path(drmClass) + " has the amdgpu, radeon, i915 or xe driver: load it, or take drm out of backends",
		}
	case outage != backend.Outage{}:
		return backend.Down, outage
	default:
		return backend.Up, backend.Outage{}
	}
}
