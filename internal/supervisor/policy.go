package supervisor

import (
	"cmp"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	minPoll, maxPoll = 25 * time.Millisecond, 5 * time.Second
	maxWindow        = 365 * 24 * time.Hour
)

// policy stretches the windows with the target's timeout. With the package's own, a
// job that hangs every few minutes would be forgiven each time, and restarted for ever.
func (c *TargetConfig) policy() watchdog.Policy {
	orOff := func(d time.Duration) time.Duration { return cmp.Or(d, watchdog.Off) }
	timeout := cmp.Or(c.StallTimeout, c.HeartbeatTimeout)
	times := func(n int) time.Duration { return min(timeout, maxWindow/time.Duration(n)) * time.Duration(n) }
	policy := watchdog.Policy{
		PollInterval:     c.pollInterval(),
		StallTimeout:     orOff(c.StallTimeout),
		HeartbeatTimeout: orOff(c.HeartbeatTimeout),
		StartupGrace:     c.StartupGrace,
		ForgetAfter:      max(time.Minute, times(3)),
		Breaker: watchdog.BreakerPolicy{
			Failures: c.Breaker.Failures,
			Window:   cmp.Or(c.Breaker.Window, max(5*time.Minute, times(2*c.Breaker.Failures))),
			OpenFor:  c.Breaker.OpenFor,
		},
	}
	if restart := c.Restart.Get(); restart != nil {
		policy.MaxAttempts, policy.RestartDelay = restart.MaxAttempts, orOff(restart.Delay)
		policy.ForgetAfter = cmp.Or(restart.ForgetAfter, policy.ForgetAfter)
	}
	return policy
}

// pollInterval gives several looks within each timeout that a look can satisfy.
func (c *TargetConfig) pollInterval() time.Duration {
	poll := maxPoll
	if c.Progress.HasValue() && !c.progressByAPI() {
		poll = min(poll, c.StallTimeout/4)
	}
	if c.HTTP.HasValue() {
		poll = min(poll, c.HeartbeatTimeout/4)
	}
	return cmp.Or(c.PollInterval, max(poll, minPoll))
}
