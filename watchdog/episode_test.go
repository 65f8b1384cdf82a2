package watchdog

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRestartByAnotherBelongsToTheEpisode(t *testing.T) {
	withFixture(t, fixtureOptions{Policy: Policy{HeartbeatTimeout: Off}}, func(t *testing.T, f *fixture) {
		f.Progress(5)
		f.Fail(Fault{Kind: FaultStall})
		f.Restarted()
		f.Progress(5)
		assert.Equal(t, StateRestarting, f.Stats().State)
		f.advanceTime(time.Minute)
		assert.Equal(t, StateFaulted, f.Stats().State)
		f.Restarted()
		f.Progress(6)
		f.expect("0s fault stall", "1m0s recovery stall")
		assert.Equal(t, 2, f.events[1].Attempts)
		assert.EqualValues(t, 2, f.Stats().Restarts)
	})
}

func TestPolledProgressDuringAFailedRestartIsNoRecovery(t *testing.T) {
	options := fixtureOptions{Policy: Policy{MaxAttempts: 1}, hasStatus: true, hasRestart: true, status: Status{HasProgress: true}}
	withFixture(t, options, func(_ *testing.T, f *fixture) {
		f.set(func() {
			f.onRestart = func(status *Status) error {
				status.Progress++
				return errors.New("the stop timed out")
			}
		})
		f.advanceTime(time.Minute)
		f.expect("30s fault stall", "32s restart 1", "32s permanent_failure stall")
	})
}

func TestReportedProgressDuringAPostponedRestartIsNoRecovery(t *testing.T) {
	withFixture(t, fixtureOptions{Policy: Policy{HeartbeatTimeout: Off}, hasRestart: true}, func(_ *testing.T, f *fixture) {
		f.set(func() {
			f.onRestart = func(*Status) error {
				f.Activity(1)
				return ErrPostponed
			}
		})
		f.advanceTime(33 * time.Second)
		f.expect("30s fault stall", "32s restart 1", "32s postponed stall")
	})
}

func TestProgressCountFitsASignedMetric(t *testing.T) {
	withFixture(t, fixtureOptions{}, func(t *testing.T, f *fixture) {
		for _, total := range []uint64{0, 1 << 63, 0, math.MaxUint64} {
			f.Progress(total)
		}
		assert.EqualValues(t, math.MaxInt64, f.Stats().Progress)
	})
}
