package watchdog

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var livenessOnly = Policy{StallTimeout: Off, HeartbeatTimeout: Off}

func (f *fixture) crash() {
	f.set(func() { f.status.Liveness = Exited })
	f.Check()
}

func restartSucceeds(status *Status) error {
	status.Liveness = Running
	return nil
}

func TestRecoveryNeedsProgressAfterTheRestart(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true}, func(t *testing.T, f *fixture) {
		f.onRestart = restartSucceeds
		f.crash()
		f.advanceTime(20 * time.Second)
		f.expect("0s fault crash", "2s restart 1")
		assert.Equal(t, StateRestarting, f.Stats().State)
		f.reportProgress()
		f.expect("20s recovery crash")
		assert.Equal(t, []int{1, 3, 1}, []int{f.events[0].Attempts, f.events[0].MaxAttempts, f.events[1].Attempts})
	})
}

func TestExhaustedAttemptsCauseOnePermanentFailureUntilReset(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, Policy: livenessOnly}, func(t *testing.T, f *fixture) {
		f.onRestart = func(*Status) error { return errors.New("exit status 1") }
		f.crash()
		f.advanceTime(time.Hour)
		f.expect("0s fault crash", "2s restart 1", "6s restart 2", "14s restart 3", "14s permanent_failure crash")
		assert.Equal(t, 3, f.events[1].Attempts)
		assert.Equal(t, "exit status 1", f.events[1].Detail)

		f.set(func() { f.status.Liveness = Running })
		f.advanceTime(time.Hour)
		f.expect()
		total, _ := f.watchdog.Stats()
		assert.Equal(t, Stats{Started: total.Started, LastCheck: total.LastCheck, Watched: 1, Failed: 1, Faults: 1, Restarts: 3}, total)

		f.Reset()
		f.expect("2h0m0s recovery crash")
	})
}

func TestResetRestartsATargetThatIsStillDown(t *testing.T) {
	withFixture(t, fixtureOptions{hasRestart: true, Policy: Policy{MaxAttempts: 1}}, func(_ *testing.T, f *fixture) {
		f.onRestart = func(*Status) error { return errors.New("no") }
		f.Fail(Fault{Kind: FaultOutOfMemory})
		f.advanceTime(time.Minute)
		f.Reset()
		f.expect("0s fault out_of_memory", "2s restart 1", "2s permanent_failure out_of_memory",
			"1m0s restart 1", "1m0s permanent_failure out_of_memory")
	})
}

func TestAttemptFailsWhenGraceAndTimeoutPass(t *testing.T) {
	policy := Policy{HeartbeatTimeout: Off, StartupGrace: time.Minute, MaxAttempts: 2}
	withFixture(t, fixtureOptions{hasRestart: true, Policy: policy}, func(_ *testing.T, f *fixture) {
		f.advanceTime(time.Hour)
		f.expect("1m0s fault stall", "1m2s restart 1", "2m36s restart 2", "4m6s permanent_failure stall")
	})
}

func TestAttemptFailsAtOnceWhenTheNewInstanceExits(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true}, func(_ *testing.T, f *fixture) {
		f.onRestart = restartSucceeds
		f.crash()
		f.advanceTime(3 * time.Second)
		f.crash()
		f.advanceTime(5 * time.Second)
		f.expect("0s fault crash", "2s restart 1", "7s restart 2")
	})
}

func TestLateExitOfTheOldInstanceIsNotACrash(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, status: Status{Instance: "1"}}, func(_ *testing.T, f *fixture) {
		f.advanceTime(35 * time.Second)
		f.crash()
		f.advanceTime(10 * time.Second)
		f.set(func() { f.status = Status{Instance: "2"} })
		f.advanceTime(10 * time.Second)
		f.reportProgress()
		f.expect("30s fault stall", "32s restart 1", "55s recovery stall")
	})
}

func TestTargetIsPolledAgainBeforeARestart(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, Policy: livenessOnly}, func(_ *testing.T, f *fixture) {
		f.crash()
		f.advanceTime(time.Second)
		f.set(func() { f.status.Liveness = Running })
		f.advanceTime(time.Minute)
		f.expect("0s fault crash", "2s recovery crash")
	})
}

func TestSilentTargetThatMakesProgressIsNotRestarted(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, status: Status{Silent: true, HasProgress: true}}, func(_ *testing.T, f *fixture) {
		f.everySecond(59, func() { f.set(func() { f.status.Progress++ }) })
		f.expect("10s fault heartbeat_failure")
		for range 3 {
			f.advanceTime(20 * time.Second)
			f.set(func() { f.status.Progress++ })
		}
		f.expect()
		f.advanceTime(35 * time.Second)
		f.expect("2m30s restart 1")
	})
}

func TestSilentTargetWhoseProgressIsNotPolledIsRestartedWithoutAStall(t *testing.T) {
	withFixture(t, fixtureOptions{hasRestart: true}, func(_ *testing.T, f *fixture) {
		f.advanceTime(15 * time.Second)
		f.expect("10s fault heartbeat_failure", "12s restart 1")
	})
}

func TestRestartedTargetWithUnreadableProgressIsNotRestartedAgain(t *testing.T) {
	for _, policy := range []Policy{{}, noHeartbeat} {
		withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, Policy: policy}, func(_ *testing.T, f *fixture) {
			f.onRestart = func(status *Status) error {
				*status = Status{Work: WorkUnknown}
				return nil
			}
			f.crash()
			f.advanceTime(time.Hour)
			f.expect("0s fault crash", "2s restart 1")
			f.set(func() { f.status.Work = WorkNone })
			f.Check()
			f.expect("1h0m0s recovery crash")
		})
	}
}

func TestPostponedRestartDoesNotCountAsAnAttempt(t *testing.T) {
	withFixture(t, fixtureOptions{hasRestart: true}, func(t *testing.T, f *fixture) {
		f.onRestart = func(*Status) error { return fmt.Errorf("the GPU has failed: %w", ErrPostponed) }
		f.Fail(Fault{Kind: FaultDeviceError})
		f.advanceTime(20 * time.Second)
		f.expect("0s fault device_error", "2s restart 1", "2s postponed device_error", "7s restart 1", "12s restart 1", "17s restart 1")
		assert.Zero(t, f.Stats().Restarts)
	})
}

func TestAttemptCountResetsOnlyAfterSustainedProgress(t *testing.T) {
	withFixture(t, fixtureOptions{hasRestart: true}, func(t *testing.T, f *fixture) {
		f.Fail(Fault{})
		f.advanceTime(2500 * time.Millisecond)
		f.reportProgress()
		f.everySecond(59, f.reportProgress)
		assert.Equal(t, 1, f.Stats().Attempts)
		f.everySecond(1, f.reportProgress)
		assert.Zero(t, f.Stats().Attempts)
	})
}

func TestCrashLoopEndsInAPermanentFailure(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, Policy: livenessOnly}, func(_ *testing.T, f *fixture) {
		f.onRestart = restartSucceeds
		for range 4 {
			f.crash()
			f.advanceTime(10 * time.Second)
		}
		f.expect(
			"0s fault crash", "2s restart 1", "2s recovery crash",
			"10s fault crash", "14s restart 2", "14s recovery crash",
			"20s fault crash", "28s restart 3", "28s recovery crash",
			"30s fault crash", "30s permanent_failure crash")
	})
}

func TestUnlimitedAttemptsBackOffToTheCap(t *testing.T) {
	withFixture(t, fixtureOptions{hasRestart: true, Policy: Policy{MaxAttempts: Off}}, func(t *testing.T, f *fixture) {
		f.onRestart = func(*Status) error { panic("boom") }
		f.Fail(Fault{})
		f.advanceTime(2*time.Hour + 3*time.Second)
		// 2, 4, 8, 16 and 32 s, and then one a minute.
		assert.EqualValues(t, 5+119, f.Stats().Restarts)
		assert.Equal(t, StateFaulted, f.Stats().State)
	})
}

func TestFlappingOpensTheBreakerWhichAllowsOneTrial(t *testing.T) {
	policy := livenessOnly
	policy.MaxAttempts = Off
	policy.MaxRestartDelay = 2 * time.Second
	policy.Breaker.Failures = 2
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, Policy: policy}, func(t *testing.T, f *fixture) {
		f.onRestart = restartSucceeds
		f.crash()
		f.advanceTime(10 * time.Second)
		f.set(func() { f.onRestart = func(*Status) error { return errors.New("no") } })
		f.crash()
		f.advanceTime(40 * time.Second)
		assert.Equal(t, Breaker{State: BreakerOpen, Reason: "the trial failed"}, f.Breaker())
		f.set(func() { f.onRestart = restartSucceeds })
		f.advanceTime(time.Minute)
		f.expect(
			"0s fault crash", "2s restart 1", "2s recovery crash",
			"10s fault crash", "10s breaker open",
			"40s breaker half_open", "40s restart 2", "40s breaker open",
			"1m10s breaker half_open", "1m10s restart 3", "1m10s recovery crash", "1m10s breaker closed")
	})
}

func TestDefaultBreakerOpensOnFiveFaultsInFiveMinutes(t *testing.T) {
	for gap, want := range map[int]BreakerState{75: BreakerOpen, 76: BreakerClosed} {
		withFixture(t, fixtureOptions{}, func(t *testing.T, f *fixture) {
			for range 5 {
				f.everySecond(gap, f.reportProgress)
				f.Fail(Fault{})
			}
			assert.Equal(t, want, f.Breaker().State, "faults %d s apart", gap)
			f.everySecond(31, f.reportProgress)
			assert.Equal(t, BreakerClosed, f.Breaker().State, "it recovered by itself")
		})
	}
}

func TestTripBlocksRestartsUntilReset(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, Policy: livenessOnly}, func(t *testing.T, f *fixture) {
		f.onRestart = restartSucceeds
		f.Trip("maintenance")
		f.crash()
		f.advanceTime(time.Hour)
		assert.Equal(t, Breaker{State: BreakerOpen, Reason: "maintenance", Tripped: true}, f.Breaker())
		total, _ := f.watchdog.Stats()
		assert.Equal(t, 1, total.OpenBreakers)
		f.Reset()
		f.expect("0s breaker open", "0s fault crash", "1h0m0s breaker closed", "1h0m0s restart 1", "1h0m0s recovery crash")
	})
}

func TestOnlyProgressAfterAReportedFaultIsARecovery(t *testing.T) {
	for later, want := range map[uint64]string{0: "5s restart 1", 1: "5s recovery out_of_memory"} {
		withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, status: Status{HasProgress: true}}, func(_ *testing.T, f *fixture) {
			f.advanceTime(3 * time.Second)
			f.set(func() { f.status.Progress++ })
			f.Fail(Fault{Kind: FaultOutOfMemory})
			f.advanceTime(time.Second)
			f.set(func() { f.status.Progress += later })
			f.advanceTime(2 * time.Second)
			f.expect("3s fault out_of_memory", want)
		})
	}
}

func TestOnlySuccessEndsAReportedFaultOfAFinishedTarget(t *testing.T) {
	for succeeded, want := range map[bool]string{true: "2s finished", false: "2s restart 1"} {
		withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true}, func(_ *testing.T, f *fixture) {
			f.onRestart = restartSucceeds
			f.Fail(Fault{Kind: FaultOutOfMemory})
			f.advanceTime(time.Second)
			f.set(func() { f.status = Status{Liveness: Finished, Succeeded: succeeded} })
			f.advanceTime(5 * time.Second)
			f.expect("0s fault out_of_memory", want)
		})
	}
}

func TestRestartWaitsWhileLeftoverProcessesMakeProgress(t *testing.T) {
	for seconds, want := range map[int]string{0: "2s restart 1", 60: "1m32s restart 1"} {
		withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, status: Status{HasProgress: true}}, func(_ *testing.T, f *fixture) {
			f.onRestart = restartSucceeds
			f.set(func() { f.status.Progress, f.status.Remains = 1, true })
			f.crash()
			f.advanceTime(time.Millisecond)
			f.everySecond(seconds, func() { f.set(func() { f.status.Progress++ }) })
			f.advanceTime(35 * time.Second)
			f.expect("0s fault crash", want)
		})
	}
}
