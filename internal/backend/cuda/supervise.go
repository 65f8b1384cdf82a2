package cuda

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// TargetID is the probe's name in the watchdog.
const TargetID = "probe/cuda"

// probePolicy never gives up. Its timeouts are off because the backend keeps the
// deadlines, and its attempts are soon forgotten because a GPU that kills the
// probe has a backoff of its own, which the other GPUs should not share.
var probePolicy = watchdog.Policy{
	StallTimeout:     watchdog.Off,
	HeartbeatTimeout: watchdog.Off,
	MaxAttempts:      watchdog.Off,
	RestartDelay:     10 * time.Millisecond,
	MaxRestartDelay:  30 * time.Second,
	ForgetAfter:      5 * time.Second,
	Breaker:          watchdog.BreakerPolicy{Failures: watchdog.Off},
}

// watchProbe makes the probe a watchdog target. That waits until it has shown
// there is a driver, so that a host with no GPU has no such target.
func (b *Backend) watchProbe() {
	if b.target != nil {
		return
	}
	policy := probePolicy
	policy.StartupGrace = b.config.InitTimeout
	var err error
	b.target, err = b.settings.Watchdog.Register(watchdog.Config{
		ID:     TargetID,
		Policy: policy,
		Restart: func(context.Context, *watchdog.Attempt) error {
			select {
			case b.restart <- struct{}{}:
			default:
			}
			return nil
		},
	})
	if err != nil {
		b.settings.Logger.DPanic("The probe cannot be watched", zap.Error(err))
	}
}

func (b *Backend) startProbe() {
	if b.probe != nil || len(b.pauses) > 0 || b.waitsForWaking() {
		return
	}
	b.startDue.Stop()
	var err error
	if b.probe, err = startProcess(maxAbandoned); err != nil {
		b.refused(wire.Failure{Reason: device.ReasonNotRead, Detail: err.Error()})
		return
	}
	b.allow(b.config.InitTimeout)
}

func (b *Backend) stopProbe() {
	if b.probe != nil {
		b.probe.Kill()
	}
	b.probe, b.ready, b.awaited = nil, false, nil
	b.answerCensus(nil)
	b.deadline.Stop()
}

// refused handles a driver that says no, which is no fault of the probe's.
func (b *Backend) refused(failure wire.Failure) {
	b.stopProbe()
	b.troubleSince = cmp.Or(b.troubleSince, time.Now())
	b.problem = backend.Outage{Reason: failure.Reason, Detail: failure.Detail}
	if b.presence != backend.Absent || b.settings.Named || failure.Reason == device.ReasonDriverMismatch || len(listCards(b.settings.RootPath)) > 0 {
		b.presence = backend.Down
	}
	b.startDue.Reset(retryDelay(b.troubleSince, b.settings.Interval))
	b.readIfWanted()
}

func (b *Backend) probeHung() {
	b.probeFailed(watchdog.FaultHeartbeatFailure, fmt.Sprintf("NVML did not answer in %v", b.allowed), true)
}

func (b *Backend) probeEnded() {
	exit := b.probe.Exit()
	if exit.Killed {
		b.probeFailed(watchdog.FaultCrash, "the probe was killed", false)
		return
	}
	b.probeFailed(watchdog.FaultCrash, "NVML crashed ("+exit.Detail+")", true)
}

// probeFailed blames whatever the probe was doing, if the library is at fault,
// and leaves it to the watchdog to say when the next one starts.
func (b *Backend) probeFailed(kind watchdog.FaultKind, detail string, library bool) {
	fault, now := watchdog.Fault{Kind: kind, Detail: detail}, time.Now()
	switch {
	case library && !b.ready:
		fault.Detail += " while initializing"
		if b.problem.Reason != device.ReasonUnresponsive {
			b.troubleSince = b.askedAt
		}
		b.presence = backend.Down
		b.problem = backend.Outage{Reason: device.ReasonUnresponsive, Detail: fault.Detail, Silence: now.Sub(b.troubleSince)}
	case library && len(b.awaited) > 0:
		g := b.inventory.slots[b.awaited[0]]
		// A crash takes with it the samples of the GPUs before.
		if index, ok := b.probe.Noted(); ok && kind == watchdog.FaultCrash && slices.Contains(b.awaited, index) {
			g = b.inventory.slots[index]
		}
		g.quarantine(detail, b.askedAt, now)
		fault.Device = g.identity.ID
	}
	b.stopProbe()
	b.watchProbe()
	b.target.Fail(fault)
	b.readIfWanted()
}
