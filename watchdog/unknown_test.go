package watchdog

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withSlowStatus watches a target whose status callback takes the given time after its first call, and always shows progress.
func withSlowStatus(t *testing.T, policy Policy, takes time.Duration, test func(f *fixture, slow *Target)) {
	t.Helper()
	withFixture(t, fixtureOptions{Policy: Policy{StallTimeout: Off, HeartbeatTimeout: Off}}, func(t *testing.T, f *fixture) {
		var calls atomic.Uint64
		slow, err := f.watchdog.Register(Config{ID: "slow", Policy: policy, Status: func(ctx context.Context) (Status, error) {
			if calls.Add(1) > 1 {
				select {
				case <-time.After(takes):
				case <-ctx.Done():
				}
			}
			return Status{Progress: calls.Load(), HasProgress: true}, ctx.Err()
		}})
		require.NoError(t, err)
		f.advanceTime(time.Minute)
		test(f, slow)
	})
}

func TestStallWaitsForThePollThatReadsTheProgress(t *testing.T) {
	policy := Policy{StallTimeout: time.Second, PollInterval: time.Second / 4, HeartbeatTimeout: Off}
	withSlowStatus(t, policy, 3*time.Second, func(f *fixture, _ *Target) { f.expect() })
}

func TestAwaitedStatusIsNeverAMissedHeartbeat(t *testing.T) {
	policy := Policy{HeartbeatTimeout: time.Second, PollInterval: time.Second / 4, AwaitStatus: true}
	for takes, want := range map[time.Duration]State{3 * time.Second: StateActive, time.Hour: StateUnknown} {
		withSlowStatus(t, policy, takes, func(f *fixture, slow *Target) {
			f.expect()
			assert.Equal(t, want, slow.Stats().State)
		})
	}
}

func TestTimeoutsStartAgainAfterHeartbeatsCouldNotBeReceived(t *testing.T) {
	for _, pollErr := range []error{nil, errors.New("too many open files")} {
		withFixture(t, fixtureOptions{hasStatus: true, status: Status{Silent: true}}, func(t *testing.T, f *fixture) {
			f.advanceTime(9 * time.Second)
			f.set(func() { f.status.HeartbeatUnknown, f.statusErr = true, pollErr })
			f.advanceTime(time.Hour)
			assert.Equal(t, StateUnknown, f.Stats().State)
			f.set(func() { f.status.HeartbeatUnknown, f.statusErr = false, nil })
			f.advanceTime(time.Minute)
			f.expect("1h0m20s fault heartbeat_failure")
		})
	}
}

func TestPolledProgressCountsWhileSomethingElseIsUnknown(t *testing.T) {
	for _, status := range []Status{{HasProgress: true, HeartbeatUnknown: true}, {HasProgress: true, LivenessUnknown: true}} {
		withFixture(t, fixtureOptions{hasStatus: true, status: status}, func(t *testing.T, f *fixture) {
			assert.Equal(t, StateUnknown, f.Stats().State)
			f.advanceTime(time.Minute)
			f.expect("30s fault stall")
		})
	}
}

func TestTargetThatWasNeverSeenRunningKeepsItsStartupGrace(t *testing.T) {
	options := fixtureOptions{hasStatus: true, status: Status{LivenessUnknown: true}, Policy: Policy{StartupGrace: time.Minute}}
	withFixture(t, options, func(_ *testing.T, f *fixture) {
		f.set(func() { f.status = Status{Liveness: Exited} })
		f.advanceTime(time.Hour)
		f.expect("1m0s fault crash")
	})
}

func TestHeartbeatThatWaitedDuringAShortFreezeIsInTime(t *testing.T) {
	withFixture(t, fixtureOptions{}, func(_ *testing.T, f *fixture) {
		// The timer fires half a second late, as it does in a process that was stopped.
		f.Target.mu.Lock()
		f.timer.Reset(10500 * time.Millisecond)
		f.Target.mu.Unlock()
		f.advanceTime(10600 * time.Millisecond)
		f.reportProgress()
		f.expect()
	})
}
