package watchdog

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var livenessOnly = Policy{StallTimeout: Off, HeartbeatTimeout: Off}

func (r *rig) crash() {
	r.set(func() { r.status.Liveness = Exited })
	r.Check()
}

func comeBack(status *Status) error {
	status.Liveness = Running
	return nil
}

func TestRecoveryNeedsProgressAfterTheRestart(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true}, func(t *testing.T, r *rig) {
		r.onRestart = comeBack
		r.crash()
		r.pass(20 * time.Second)
		r.expect("0s fault crash", "2s restart 1")
		assert.Equal(t, StateRestarting, r.Stats().State)
		r.work()
		r.expect("20s recovery crash")
		assert.Equal(t, []int{1, 3, 1}, []int{r.events[0].Attempts, r.events[0].MaxAttempts, r.events[1].Attempts})
	})
}

func TestSpentAttemptsAreOnePermanentFailureUntilReset(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true, Policy: livenessOnly}, func(t *testing.T, r *rig) {
		r.onRestart = func(*Status) error { return errors.New("exit status 1") }
		r.crash()
		r.pass(time.Hour)
		r.expect("0s fault crash", "2s restart 1", "6s restart 2", "14s restart 3", "14s permanent_failure crash")
		assert.Equal(t, 3, r.events[1].Attempts)
		assert.Equal(t, "exit status 1", r.events[1].Detail)

		r.set(func() { r.status.Liveness = Running })
		r.pass(time.Hour)
		r.expect()
		total, _ := r.dog.Stats()
		assert.Equal(t, Stats{Started: total.Started, LastCheck: total.LastCheck, Watched: 1, Failed: 1, Faults: 1, Restarts: 3}, total)

		r.Reset()
		r.expect("2h0m0s recovery crash")
	})
}

func TestResetRestartsATargetThatIsStillDown(t *testing.T) {
	withRig(t, rigOptions{restarted: true, Policy: Policy{MaxAttempts: 1}}, func(_ *testing.T, r *rig) {
		r.onRestart = func(*Status) error { return errors.New("no") }
		r.Fail(Fault{Kind: FaultOutOfMemory})
		r.pass(time.Minute)
		r.Reset()
		r.expect("0s fault out_of_memory", "2s restart 1", "2s permanent_failure out_of_memory",
			"1m0s restart 1", "1m0s permanent_failure out_of_memory")
	})
}

func TestAttemptFailsWhenGraceAndTimeoutPass(t *testing.T) {
	policy := Policy{HeartbeatTimeout: Off, StartupGrace: time.Minute, MaxAttempts: 2}
	withRig(t, rigOptions{restarted: true, Policy: policy}, func(_ *testing.T, r *rig) {
		r.pass(time.Hour)
		r.expect("1m0s fault stall", "1m2s restart 1", "2m36s restart 2", "4m6s permanent_failure stall")
	})
}

func TestAttemptFailsAtOnceWhenTheNewInstanceExits(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true}, func(_ *testing.T, r *rig) {
		r.onRestart = comeBack
		r.crash()
		r.pass(3 * time.Second)
		r.crash()
		r.pass(5 * time.Second)
		r.expect("0s fault crash", "2s restart 1", "7s restart 2")
	})
}

func TestOldInstanceMayTakeItsTimeToLeave(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true, status: Status{Instance: "1"}}, func(_ *testing.T, r *rig) {
		r.pass(35 * time.Second)
		r.crash()
		r.pass(10 * time.Second)
		r.set(func() { r.status = Status{Instance: "2"} })
		r.pass(10 * time.Second)
		r.work()
		r.expect("30s fault stall", "32s restart 1", "55s recovery stall")
	})
}

func TestRestartLooksAgainFirst(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true, Policy: livenessOnly}, func(_ *testing.T, r *rig) {
		r.crash()
		r.pass(time.Second)
		r.set(func() { r.status.Liveness = Running })
		r.pass(time.Minute)
		r.expect("0s fault crash", "2s recovery crash")
	})
}

func TestSilentTargetThatAdvancesIsNotRestarted(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true, status: Status{Silent: true, HasProgress: true}}, func(_ *testing.T, r *rig) {
		r.every(59, func() { r.set(func() { r.status.Progress++ }) })
		r.expect("10s fault heartbeat_failure")
		for range 3 {
			r.pass(20 * time.Second)
			r.set(func() { r.status.Progress++ })
		}
		r.expect()
		r.pass(35 * time.Second)
		r.expect("2m30s restart 1")
	})
}

func TestSilentTargetWhoseProgressIsNotPolledIsRestartedWithoutAStall(t *testing.T) {
	withRig(t, rigOptions{restarted: true}, func(_ *testing.T, r *rig) {
		r.pass(15 * time.Second)
		r.expect("10s fault heartbeat_failure", "12s restart 1")
	})
}

func TestRestartedTargetWithUnreadableProgressIsLeftAlone(t *testing.T) {
	for _, policy := range []Policy{{}, noHeartbeat} {
		withRig(t, rigOptions{polled: true, restarted: true, Policy: policy}, func(_ *testing.T, r *rig) {
			r.onRestart = func(status *Status) error {
				*status = Status{Work: WorkUnknown}
				return nil
			}
			r.crash()
			r.pass(time.Hour)
			r.expect("0s fault crash", "2s restart 1")
			r.set(func() { r.status.Work = WorkNone })
			r.Check()
			r.expect("1h0m0s recovery crash")
		})
	}
}

func TestPostponedRestartSpendsNoAttempt(t *testing.T) {
	withRig(t, rigOptions{restarted: true}, func(t *testing.T, r *rig) {
		r.onRestart = func(*Status) error { return fmt.Errorf("the GPU has failed: %w", ErrPostponed) }
		r.Fail(Fault{Kind: FaultDeviceError})
		r.pass(20 * time.Second)
		r.expect("0s fault device_error", "2s restart 1", "2s postponed device_error", "7s restart 1", "12s restart 1", "17s restart 1")
		assert.Zero(t, r.Stats().Restarts)
	})
}

func TestAttemptsAreForgottenOnlyAfterSustainedProgress(t *testing.T) {
	withRig(t, rigOptions{restarted: true}, func(t *testing.T, r *rig) {
		r.Fail(Fault{})
		r.pass(2500 * time.Millisecond)
		r.work()
		r.every(59, r.work)
		assert.Equal(t, 1, r.Stats().Attempts)
		r.every(1, r.work)
		assert.Zero(t, r.Stats().Attempts)
	})
}

func TestCrashLoopEndsInAPermanentFailure(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true, Policy: livenessOnly}, func(_ *testing.T, r *rig) {
		r.onRestart = comeBack
		for range 4 {
			r.crash()
			r.pass(10 * time.Second)
		}
		r.expect(
			"0s fault crash", "2s restart 1", "2s recovery crash",
			"10s fault crash", "14s restart 2", "14s recovery crash",
			"20s fault crash", "28s restart 3", "28s recovery crash",
			"30s fault crash", "30s permanent_failure crash")
	})
}

func TestUnlimitedAttemptsBackOffToTheCap(t *testing.T) {
	withRig(t, rigOptions{restarted: true, Policy: Policy{MaxAttempts: Off}}, func(t *testing.T, r *rig) {
		r.onRestart = func(*Status) error { panic("boom") }
		r.Fail(Fault{})
		r.pass(2*time.Hour + 3*time.Second)
		// 2, 4, 8, 16 and 32 s, and then one a minute.
		assert.EqualValues(t, 5+119, r.Stats().Restarts)
		assert.Equal(t, StateFaulted, r.Stats().State)
	})
}

func TestFlappingOpensTheBreakerWhichAllowsOneTrial(t *testing.T) {
	policy := livenessOnly
	policy.MaxAttempts, policy.MaxRestartDelay, policy.Breaker.Failures = Off, 2*time.Second, 2
	withRig(t, rigOptions{polled: true, restarted: true, Policy: policy}, func(t *testing.T, r *rig) {
		r.onRestart = comeBack
		r.crash()
		r.pass(10 * time.Second)
		r.set(func() { r.onRestart = func(*Status) error { return errors.New("no") } })
		r.crash()
		r.pass(40 * time.Second)
		assert.Equal(t, Breaker{State: BreakerOpen, Reason: "the trial failed"}, r.Breaker())
		r.set(func() { r.onRestart = comeBack })
		r.pass(time.Minute)
		r.expect(
			"0s fault crash", "2s restart 1", "2s recovery crash",
			"10s fault crash", "10s breaker open",
			"40s breaker half_open", "40s restart 2", "40s breaker open",
			"1m10s breaker half_open", "1m10s restart 3", "1m10s recovery crash", "1m10s breaker closed")
	})
}

func TestDefaultBreakerOpensOnFiveFaultsInFiveMinutes(t *testing.T) {
	for gap, want := range map[int]BreakerState{75: BreakerOpen, 76: BreakerClosed} {
		withRig(t, rigOptions{}, func(t *testing.T, r *rig) {
			for range 5 {
				r.every(gap, r.work)
				r.Fail(Fault{})
			}
			assert.Equal(t, want, r.Breaker().State, "faults %d s apart", gap)
			r.every(31, r.work)
			assert.Equal(t, BreakerClosed, r.Breaker().State, "it recovered by itself")
		})
	}
}

func TestTripHoldsUntilReset(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true, Policy: livenessOnly}, func(t *testing.T, r *rig) {
		r.onRestart = comeBack
		r.Trip("maintenance")
		r.crash()
		r.pass(time.Hour)
		assert.Equal(t, Breaker{State: BreakerOpen, Reason: "maintenance", Tripped: true}, r.Breaker())
		total, _ := r.dog.Stats()
		assert.Equal(t, 1, total.OpenBreakers)
		r.Reset()
		r.expect("0s breaker open", "0s fault crash", "1h0m0s breaker closed", "1h0m0s restart 1", "1h0m0s recovery crash")
	})
}

func TestOnlyProgressAfterAReportedFaultIsARecovery(t *testing.T) {
	for later, want := range map[uint64]string{0: "5s restart 1", 1: "5s recovery out_of_memory"} {
		withRig(t, rigOptions{polled: true, restarted: true, status: Status{HasProgress: true}}, func(_ *testing.T, r *rig) {
			r.pass(3 * time.Second)
			r.set(func() { r.status.Progress++ })
			r.Fail(Fault{Kind: FaultOutOfMemory})
			r.pass(time.Second)
			r.set(func() { r.status.Progress += later })
			r.pass(2 * time.Second)
			r.expect("3s fault out_of_memory", want)
		})
	}
}

func TestOnlySuccessEndsAReportedFaultOfAFinishedTarget(t *testing.T) {
	for succeeded, want := range map[bool]string{true: "2s finished", false: "2s restart 1"} {
		withRig(t, rigOptions{polled: true, restarted: true}, func(_ *testing.T, r *rig) {
			r.onRestart = comeBack
			r.Fail(Fault{Kind: FaultOutOfMemory})
			r.pass(time.Second)
			r.set(func() { r.status = Status{Liveness: Finished, Succeeded: succeeded} })
			r.pass(5 * time.Second)
			r.expect("0s fault out_of_memory", want)
		})
	}
}

func TestRestartWaitsWhileWhatRemainsAdvances(t *testing.T) {
	for seconds, want := range map[int]string{0: "2s restart 1", 60: "1m32s restart 1"} {
		withRig(t, rigOptions{polled: true, restarted: true, status: Status{HasProgress: true}}, func(_ *testing.T, r *rig) {
			r.onRestart = comeBack
			r.set(func() { r.status.Progress, r.status.Remains = 1, true })
			r.crash()
			r.pass(time.Millisecond)
			r.every(seconds, func() { r.set(func() { r.status.Progress++ }) })
			r.pass(35 * time.Second)
			r.expect("0s fault crash", want)
		})
	}
}
