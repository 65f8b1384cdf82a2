package supervisor

import (
	"cmp"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	minPollInterval = 25 * time.Millisecond
	maxPollInterval = 5 * time.Second
	maxWindow       = 365 * 24 * time.Hour
)

// PollInterval returns an interval that gives several polls within a timeout.
func PollInterval(timeout time.Duration) time.Duration {
	return min(max(timeout/4, minPollInterval), maxPollInterval)
}

// policy scales the windows with the target's timeout. With the watchdog's fixed defaults, the attempts
// of a job that hangs every few minutes would be forgotten each time, and it would be restarted forever.
func (c *TargetConfig) policy() watchdog.Policy {
	offIfZero := func(d time.Duration) time.Duration { return cmp.Or(d, watchdog.Off) }
	timeout := cmp.Or(c.StallTimeout, c.HeartbeatTimeout)
	timeouts := func(n int) time.Duration { return min(timeout, maxWindow/time.Duration(n)) * time.Duration(n) }
	policy := watchdog.Policy{
		PollInterval:     cmp.Or(c.PollInterval, c.defaultPollInterval()),
		StallTimeout:     offIfZero(c.StallTimeout),
		HeartbeatTimeout: offIfZero(c.HeartbeatTimeout),
		StartupGrace:     c.StartupGrace,
		ForgetAfter:      max(time.Minute, timeouts(3)),
		Breaker: watchdog.BreakerPolicy{
			Failures: c.Breaker.Failures,
			Window:   cmp.Or(c.Breaker.Window, max(5*time.Minute, timeouts(2*c.Breaker.Failures))),
			OpenFor:  c.Breaker.OpenFor,
		},
	}
	if restart := c.Restart.Get(); restart != nil {
		policy.MaxAttempts = restart.MaxAttempts
		policy.RestartDelay = offIfZero(restart.Delay)
		policy.ForgetAfter = cmp.Or(restart.ForgetAfter, policy.ForgetAfter)
	}
	return policy
}

// defaultPollInterval depends only on the timeouts whose evidence comes from polls, not from the API.
func (c *TargetConfig) defaultPollInterval() time.Duration {
	interval := maxPollInterval
	if c.Progress.HasValue() && !c.progressByAPI() {
		interval = PollInterval(c.StallTimeout)
	}
	if c.HTTP.HasValue() {
		interval = min(interval, PollInterval(c.HeartbeatTimeout))
	}
	return interval
}
