package watchdog

import (
	"fmt"
	"slices"
)

// BreakerState is the state of a circuit breaker, which controls whether a target may be restarted.
type BreakerState uint8

const (
	// BreakerClosed allows restarts.
	BreakerClosed BreakerState = iota
	// BreakerOpen blocks restarts.
	BreakerOpen
	// BreakerHalfOpen allows one trial restart.
	BreakerHalfOpen
)

// Breaker describes a target's circuit breaker.
type Breaker struct {
	State BreakerState `json:"state"`
	// Reason explains the last change of state.
	Reason string `json:"reason,omitempty"`
	// Tripped is true if [Target.Trip] opened the breaker. It then stays open until it is reset.
	Tripped bool `json:"tripped,omitempty"`
}

// breaker is a target's circuit breaker. Its methods that return a bool report whether they changed its state.
type breaker struct {
	Breaker
	policy    BreakerPolicy
	changedAt instant
	faults    []instant
}

func (b *breaker) set(now instant, to Breaker) bool {
	if b.Breaker == to {
		return false
	}
	b.Breaker = to
	b.changedAt = now
	b.faults = nil
	return true
}

func (b *breaker) countFault(now instant) bool {
	if b.State != BreakerClosed {
		return b.failTrial(now)
	}
	if b.policy.Failures == 0 {
		return false
	}
	b.faults = slices.DeleteFunc(b.faults, func(at instant) bool { return now-at > b.policy.Window })
	b.faults = append(b.faults, now)
	if len(b.faults) < b.policy.Failures {
		return false
	}
	reason := fmt.Sprintf("%d faults within %v", b.policy.Failures, b.policy.Window)
	return b.set(now, Breaker{State: BreakerOpen, Reason: reason})
}

// trialAt returns the time at which an open breaker becomes half open.
func (b *breaker) trialAt() instant {
	if b.State != BreakerOpen || b.Tripped {
		return never
	}
	return b.changedAt + b.policy.OpenFor
}

func (b *breaker) beginTrial(now instant) bool {
	return now >= b.trialAt() && b.set(now, Breaker{State: BreakerHalfOpen, Reason: "one trial restart is allowed"})
}

func (b *breaker) failTrial(now instant) bool {
	return b.State == BreakerHalfOpen && b.set(now, Breaker{State: BreakerOpen, Reason: "the trial failed"})
}

func (b *breaker) passTrial(now instant) bool {
	return b.State == BreakerHalfOpen && b.set(now, Breaker{State: BreakerClosed, Reason: "the trial passed"})
}

func (b *breaker) trip(now instant, reason string) bool {
	return b.set(now, Breaker{State: BreakerOpen, Reason: reason, Tripped: true})
}

func (b *breaker) reset(now instant) bool {
	b.faults = nil
	return b.State != BreakerClosed && b.set(now, Breaker{State: BreakerClosed, Reason: "the target was reset"})
}
