// Package cuda is the backend for NVIDIA GPUs. It keeps a probe running, asks it
// for readings, and works out from its silences and deaths which GPU is to blame.
package cuda

import (
	"context"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// earlyReadGap spaces the reads that errors set off, so that a storm of them costs little.
const earlyReadGap = time.Second

// Backend reads NVIDIA GPUs. All its state belongs to the goroutine in Run.
type Backend struct {
	config   Config
	settings backend.Settings
	sink     backend.Sink

	inventory inventory
	presence  backend.Presence
	// problem is why no probe is ready, since troubleSince. It is every GPU's outage.
	problem      backend.Outage
	troubleSince time.Time

	// probe is nil between probes, and ready once it has said hello.
	probe  *process
	ready  bool
	target *watchdog.Target
	// awaited holds the indexes of the GPUs that the probe has yet to answer for.
	awaited []int
	// askedAt is when the probe began what it is doing, and allowed how long it may take.
	askedAt time.Time
	allowed time.Duration
	// wanted is true from the first collection on.
	wanted bool
	// again asks for another read after the one under way, which may have missed an error.
	again       bool
	earlyReadAt time.Time

	trial *trial
	// census waits for the processes on each GPU, and counting for the read under way to bring them.
	census, counting []chan<- map[string][]int32
	pauses           backend.Pauses
	// surveyDue asks for the PCI bus to be compared with the driver's list, and surveying is true meanwhile.
	surveyDue, surveying bool

	// commands run on Run's goroutine.
	commands backend.Commands
	restart  chan struct{}

	deadline, startDue, earlyReadDue, trialsDue, resumeDue *time.Timer
}

// New returns a backend that does nothing until it is run.
func New(config Config, settings backend.Settings) *Backend {
	return &Backend{
		config: config, settings: settings, pauses: backend.Pauses{}, commands: make(backend.Commands), restart: make(chan struct{}, 1),
		deadline: stoppedTimer(), startDue: stoppedTimer(), earlyReadDue: stoppedTimer(), trialsDue: stoppedTimer(), resumeDue: stoppedTimer(),
	}
}

// Run implements [backend.Backend].
func (b *Backend) Run(ctx context.Context, due <-chan struct{}, sink backend.Sink) {
	b.sink = sink
	defer b.close()
	b.startProbe()
	for {
		if b.surveyDue && b.ready && b.inventory.asked() {
			b.startSurvey(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
			b.wanted = true
			b.read()
		case <-b.earlyReadDue.C:
			b.readEarly()
		case command := <-b.commands:
			command()
		case <-b.resumeDue.C:
			b.resume()

		case message, alive := <-b.probe.messages():
			if alive {
				b.receive(message)
			} else {
				b.probeEnded()
			}
		case <-b.deadline.C:
			b.probeHung()
		case <-b.restart:
			b.startProbe()
		case <-b.startDue.C:
			b.startProbe()

		case <-b.trialsDue.C:
			b.startTrial(ctx)
		case outcome := <-b.trial.outcomes():
			b.trialEnded(outcome)
		}
	}
}

func (b *Backend) close() {
	if b.target != nil {
		b.target.Unregister()
	}
	b.letGo()
}

// read begins a read or, if it cannot, reports what is known so far.
func (b *Backend) read() {
	if !b.ready || len(b.awaited) > 0 {
		b.report()
		return
	}
	b.again, b.census, b.counting = false, nil, b.census
	if b.awaited = b.leaveAsleep(b.inventory.readable()); len(b.awaited) == 0 {
		b.readEnded()
		return
	}
	b.probe.Send(b.request(b.awaited))
	b.awaitNext()
}

func (b *Backend) request(indexes []int) *wire.Request {
	return &wire.Request{GPUs: indexes, Links: b.settings.Links, Alerts: true, Processes: b.settings.Processes || len(b.counting) > 0}
}

// readEarly reads between collections, because something is known to have changed.
func (b *Backend) readEarly() {
	if wait := earlyReadGap - time.Since(b.earlyReadAt); wait > 0 {
		b.earlyReadDue.Reset(wait)
		return
	}
	if b.again = len(b.awaited) > 0; !b.again {
		b.earlyReadAt = time.Now()
		b.readIfWanted()
	}
}

// readIfWanted keeps the hardware unread until the first collection.
func (b *Backend) readIfWanted() {
	if b.wanted {
		b.read()
	}
}

// awaitNext sets the deadline of the GPU that the probe is now reading. Each has
// its own, so that a slow GPU is not blamed on the one after it.
func (b *Backend) awaitNext() {
	if b.inventory.slots[b.awaited[0]].patient {
		b.allow(b.config.InitTimeout)
	} else {
		b.allow(b.settings.Timeout)
	}
}

func (b *Backend) allow(limit time.Duration) {
	b.askedAt, b.allowed = time.Now(), limit
	b.deadline.Reset(limit + probe.HoldFor)
}

func (b *Backend) readEnded() {
	b.deadline.Stop()
	b.target.Activity(1)
	b.answerCensus(b.inventory.occupants())
	b.report()
	if len(b.census) > 0 {
		b.read()
	} else if b.again {
		b.readEarly()
	}
}

func (b *Backend) report() {
	complete := b.ready && b.inventory.asked()
	if complete {
		b.inventory.expect(b.config.ExpectedCount)
	}
	b.sink.Report(backend.Report{Presence: b.presence, Problem: b.problem, Devices: b.inventory.observations(time.Now(), b.problem, b.settings.Processes), Complete: complete})
	b.scheduleTrial()
}

// retryDelay backs off in proportion to how long the trouble has lasted, so a
// return is noticed soon and a long outage costs little.
func retryDelay(troubleSince time.Time, least time.Duration) time.Duration {
	return min(max(time.Since(troubleSince)/5, least), time.Minute)
}

func stoppedTimer() *time.Timer {
	timer := time.NewTimer(time.Hour)
	timer.Stop()
	return timer
}
