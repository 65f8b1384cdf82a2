package watchdog

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Off turns off one of a [Policy]'s timeouts, limits or delays.
const Off = -1

// Policy sets when a target has a fault and how it is restarted. A zero field takes its default, and most fields
// can be [Off].
type Policy struct {
	// PollInterval is the time between calls of the status callback. It
	// defaults to 5 s and cannot be off.
	PollInterval time.Duration
	// StallTimeout is how long the target may make no progress while work is pending. It defaults to 30 s.
	StallTimeout time.Duration
	// HeartbeatTimeout is how long the target may send no heartbeat. It defaults to 10 s.
	HeartbeatTimeout time.Duration
	// StartupGrace is how long each new instance has to start running. There are no stall or heartbeat faults during
	// it. By default there is none.
	StartupGrace time.Duration
	// AwaitStatus is for a status callback that can be slow through no fault of the target. A fault then waits for
	// the callback's answer, and the status is unknown while the callback runs past its deadline.
	AwaitStatus bool

	// MaxAttempts is the number of restarts before a permanent failure. It defaults to 3.
	MaxAttempts int
	// RestartDelay is the wait before the first attempt. It doubles with each further attempt, up to MaxRestartDelay.
	// They default to 2 s and 1 min.
	RestartDelay    time.Duration
	MaxRestartDelay time.Duration
	// ForgetAfter is how long a recovered target must keep making progress before its attempt count is reset. It
	// defaults to 1 min.
	ForgetAfter time.Duration

	Breaker BreakerPolicy
}

// BreakerPolicy opens a target's circuit breaker after Failures faults within Window. The breaker stays open for
// OpenFor, and then allows one trial restart. The defaults are 5 faults, 5 min and 30 s. If Failures is [Off],
// only [Target.Trip] opens the breaker.
type BreakerPolicy struct {
	Failures int
	Window   time.Duration
	OpenFor  time.Duration
}

// resolve fills in the defaults and turns [Off] into zero.
func (p Policy) resolve() (Policy, error) {
	err := errors.Join(
		required("PollInterval", &p.PollInterval, 5*time.Second),
		optional("StallTimeout", &p.StallTimeout, 30*time.Second),
		optional("HeartbeatTimeout", &p.HeartbeatTimeout, 10*time.Second),
		optional("StartupGrace", &p.StartupGrace, 0),
		optional("MaxAttempts", &p.MaxAttempts, 3),
		optional("RestartDelay", &p.RestartDelay, 2*time.Second),
		required("MaxRestartDelay", &p.MaxRestartDelay, max(time.Minute, p.RestartDelay)),
		optional("ForgetAfter", &p.ForgetAfter, time.Minute),
		optional("Breaker.Failures", &p.Breaker.Failures, 5),
		required("Breaker.Window", &p.Breaker.Window, 5*time.Minute),
		required("Breaker.OpenFor", &p.Breaker.OpenFor, 30*time.Second),
	)
	return p, err
}

// maxDuration limits durations, so that adding a few of them cannot overflow.
const maxDuration = 10 * 365 * 24 * time.Hour

func required[T int | time.Duration](name string, value *T, defaultValue T) error {
	if *value < 0 || int64(*value) > int64(maxDuration) {
		return fmt.Errorf("policy's %s is out of range: %v", name, *value)
	}
	*value = cmp.Or(*value, defaultValue)
	return nil
}

func optional[T int | time.Duration](name string, value *T, defaultValue T) error {
	if *value == Off {
		*value = 0
		return nil
	}
	return required(name, value, defaultValue)
}

// delayAfter returns the wait before the next restart, after the given number of attempts.
func (p *Policy) delayAfter(attempts int) time.Duration {
	delay := p.RestartDelay
	for ; attempts > 0 && delay > 0 && delay < p.MaxRestartDelay; attempts-- {
		delay *= 2
	}
	return min(delay, p.MaxRestartDelay)
}

// pollTimeout returns how long the status callback may take.
func (p *Policy) pollTimeout() time.Duration {
	return max(p.PollInterval, 5*time.Second)
}
