package cuda

import (
	"context"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// rereadGap separates a trial's two reads, so that the second makes the calls that compare it with the first.
const rereadGap = 110 * time.Millisecond

// trial is the reading of a troubled GPU by a one-shot probe, where a hang or a
// crash costs the other GPUs nothing. It also gives a fresh view of the driver:
// a process for which a GPU was once lost never sees it come back.
type trial struct {
	gpu     *gpu
	outcome chan trialOutcome
	cancel  context.CancelFunc
}

type trialOutcome struct {
	// renumbered says that the driver lists other GPUs than the long-lived probe knows.
	renumbered bool
	passed     bool
	slowAttach bool
	// failure is zero if the trial showed nothing about the GPU.
	failure wire.Failure
}

// outcomes is nil, and so never ready, when there is no trial.
func (t *trial) outcomes() <-chan trialOutcome {
	if t == nil {
		return nil
	}
	return t.outcome
}

// nextTrial returns the GPU whose trial is due first. They run one at a time, to
// spare a driver that is already in trouble.
func (b *Backend) nextTrial() (next *gpu, due time.Time) {
	if b.trial != nil || !b.ready {
		return nil, due
	}
	for _, g := range b.inventory.all() {
		if !g.troubled() || g.excluded || g.outage.Reason == device.ReasonSuspended {
			continue
		}
		at := g.triedAt.Add(retryDelay(g.troubleSince, min(b.settings.Interval, time.Second)))
		if next == nil || at.Before(due) {
			next, due = g, at
		}
	}
	return next, due
}

func (b *Backend) scheduleTrial() {
	if g, due := b.nextTrial(); g != nil {
		b.trialsDue.Reset(time.Until(due))
	}
}

func (b *Backend) startTrial(ctx context.Context) {
	g, _ := b.nextTrial()
	if g == nil {
		return
	}
	t := &trial{gpu: g, outcome: make(chan trialOutcome, 1)}
	ctx, t.cancel = context.WithCancel(ctx)
	b.trial = t
	request, count := b.request([]int{slices.Index(b.inventory.slots, g)}), len(b.inventory.slots)
	go func() { t.outcome <- runTrial(ctx, request, count, b.config.InitTimeout, b.settings.Timeout) }()
}

// runTrial asks of one GPU all that the long-lived probe would, since any call may be
// the one that fails. For a GPU that has no index, it only counts.
func runTrial(ctx context.Context, request *wire.Request, count int, initTimeout, timeout time.Duration) (outcome trialOutcome) {
	index := request.GPUs[0]
	silent := func(detail string) trialOutcome {
		if index < 0 {
			return trialOutcome{}
		}
		return trialOutcome{failure: wire.Failure{Reason: device.ReasonUnresponsive, Detail: detail}}
	}
	p, err := startProcess(maxAbandonedTrial)
	if err != nil {
		return silent(err.Error())
	}
	defer p.Wait()
	defer p.Kill()

	deadline := time.NewTimer(initTimeout)
	var askedAt time.Time
	var reread <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return trialOutcome{}
		case <-deadline.C:
			return silent("NVML still does not answer")
		case <-reread:
			p.Send(request)
		case message, alive := <-p.Messages:
			switch {
			case !alive:
				return silent("NVML crashed (" + p.Exit().Detail + ")")
			case message.Hello != nil:
				works := message.Hello.Failure.Reason == device.ReasonNone
				if !works || message.Hello.GPUs != count || index < 0 {
					return trialOutcome{renumbered: works && message.Hello.GPUs != count}
				}
				askedAt = time.Now()
				p.Send(request)
			case message.Attached != nil:
				outcome.slowAttach = time.Since(askedAt) > timeout/2
				deadline.Reset(timeout)
			case message.Sample != nil && message.Sample.Failure.Reason == device.ReasonNone && reread == nil:
				reread = time.After(rereadGap)
				deadline.Reset(rereadGap + timeout)
			case message.Sample != nil:
				outcome.failure = message.Sample.Failure
				outcome.passed = outcome.failure.Reason == device.ReasonNone
				return outcome
			}
		}
	}
}

func (b *Backend) trialEnded(outcome trialOutcome) {
	g, now := b.trial.gpu, time.Now()
	b.trial.cancel()
	b.trial = nil
	if !g.troubled() {
		b.scheduleTrial()
		return
	}
	g.triedAt = now
	switch {
	case outcome.passed && g.quarantined:
		g.quarantined, g.patient = false, outcome.slowAttach
		b.readEarly()
	case (outcome.passed || outcome.renumbered) && b.probe != nil:
		b.stopProbe()
		b.startProbe()
	case outcome.failure.Reason != device.ReasonNone && g.quarantined:
		g.fail(outcome.failure, now, now)
	}
	b.scheduleTrial()
}
