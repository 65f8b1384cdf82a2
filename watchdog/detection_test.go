package watchdog

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var noHeartbeat = Policy{HeartbeatTimeout: Off}

func TestMissingHeartbeatIsAFaultAtItsDeadline(t *testing.T) {
	withFixture(t, fixtureOptions{}, func(_ *testing.T, f *fixture) {
		f.everySecond(3, f.reportProgress)
		f.advanceTime(time.Hour)
		f.expect("13s fault heartbeat_failure")
		f.reportProgress()
		f.expect("1h0m3s recovery heartbeat_failure")
	})
}

func TestHeartbeatsWithoutProgressAreAStall(t *testing.T) {
	withFixture(t, fixtureOptions{}, func(t *testing.T, f *fixture) {
		f.everySecond(2, f.reportProgress)
		f.everySecond(100, f.Heartbeat)
		f.reportProgress()
		f.expect("32s fault stall", "1m42s recovery stall")

		fault := f.events[0]
		recovery := f.events[1]
		assert.Equal(t, "no progress for 30s", fault.Fault.Detail)
		assert.NotEmpty(t, fault.Incident)
		assert.Equal(t, fault.Incident, recovery.Incident)
		assert.Equal(t, 70*time.Second, recovery.Downtime)
		assert.Zero(t, fault.Attempts+fault.MaxAttempts, "nothing restarts this target")
		assert.Equal(t, 100*time.Second, f.Stats().LongestGap)
	})
}

func TestStallClockStartsWhenWorkBecomesPending(t *testing.T) {
	withFixture(t, fixtureOptions{Policy: noHeartbeat}, func(t *testing.T, f *fixture) {
		f.SetPending(false)
		f.advanceTime(8 * time.Hour)
		assert.Equal(t, StateIdle, f.Stats().State)
		f.SetPending(true)
		f.advanceTime(time.Minute)
		f.expect("8h0m30s fault stall")
	})
}

func TestStalledTargetThatGoesIdleIsNeitherRecoveredNorRestarted(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true}, func(_ *testing.T, f *fixture) {
		f.advanceTime(31 * time.Second)
		f.set(func() { f.status.Work = WorkNone })
		f.advanceTime(time.Hour)
		f.expect("30s fault stall")
	})
}

func TestStartupGraceAppliesEvenAfterEarlyProgress(t *testing.T) {
	withFixture(t, fixtureOptions{Policy: Policy{StartupGrace: 10 * time.Minute}}, func(t *testing.T, f *fixture) {
		assert.Equal(t, StateStarting, f.Stats().State)
		f.reportProgress()
		f.advanceTime(time.Hour)
		f.expect("10m0s fault heartbeat_failure")
	})
}

func TestQuietForSuspendsTheTimeouts(t *testing.T) {
	withFixture(t, fixtureOptions{}, func(_ *testing.T, f *fixture) {
		f.QuietFor(5 * time.Minute)
		f.advanceTime(4 * time.Minute)
		f.QuietFor(2 * time.Minute)
		f.advanceTime(time.Hour)
		f.expect("6m0s fault heartbeat_failure")
	})
}

func TestProgressSinceTheLastPollIsSeenBeforeAFault(t *testing.T) {
	options := fixtureOptions{hasStatus: true, status: Status{HasProgress: true}}
	options.PollInterval = 20 * time.Second
	options.HeartbeatTimeout = Off
	withFixture(t, options, func(_ *testing.T, f *fixture) {
		f.advanceTime(29 * time.Second)
		f.set(func() { f.status.Progress = 1 })
		f.advanceTime(time.Minute)
		f.expect("1m0s fault stall")
	})
}

func TestCounterThatStartsAgainIsProgress(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, status: Status{HasProgress: true, Progress: 900}}, func(t *testing.T, f *fixture) {
		for _, total := range []uint64{910, 0, 5} {
			f.advanceTime(21 * time.Second)
			f.set(func() { f.status.Progress = total })
		}
		f.advanceTime(20 * time.Second)
		f.expect()
		assert.EqualValues(t, 15, f.Stats().Progress)
	})
}

func TestTimeoutsPauseWhileTheTargetIsStoppedOrUnreadable(t *testing.T) {
	for name, pauseClocks := range map[string]func(*fixture){
		"unreadable status":   func(f *fixture) { f.statusErr = errors.New("permission denied") },
		"unreadable progress": func(f *fixture) { f.status.Work = WorkUnknown },
		"stopped":             func(f *fixture) { f.status.Liveness = Stopped },
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, fixtureOptions{hasStatus: true}, func(t *testing.T, f *fixture) {
				f.advanceTime(6 * time.Second)
				f.set(func() { pauseClocks(f) })
				f.advanceTime(time.Hour)
				assert.Equal(t, StateUnknown, f.Stats().State)
				f.set(func() { f.status, f.statusErr = Status{}, nil })
				f.advanceTime(time.Minute)
				f.expect("1h0m30s fault stall")
			})
		})
	}
}

func TestExitIsACrashUnlessTheTargetIsStillStarting(t *testing.T) {
	options := fixtureOptions{hasStatus: true, status: Status{Liveness: Exited}, Policy: Policy{StartupGrace: time.Minute}}
	withFixture(t, options, func(_ *testing.T, f *fixture) {
		f.advanceTime(2 * time.Minute)
		f.expect("1m0s fault crash")
	})
	withFixture(t, options, func(t *testing.T, f *fixture) {
		f.set(func() { f.status = Status{} })
		f.advanceTime(7 * time.Second)
		f.set(func() { f.status = Status{Liveness: Exited, Detail: "killed by signal 9"} })
		f.Check()
		f.expect("7s fault crash")
		assert.Equal(t, "killed by signal 9", f.events[0].Fault.Detail)
	})
}

func TestReplacedInstanceIsACrashThatNeedsNoRestart(t *testing.T) {
	options := fixtureOptions{hasStatus: true, hasRestart: true, status: Status{Instance: "1"}}
	options.StartupGrace = time.Minute
	withFixture(t, options, func(_ *testing.T, f *fixture) {
		f.set(func() { f.status.Instance = "2" })
		f.advanceTime(50 * time.Second)
		f.reportProgress()
		f.expect("5s fault crash", "50s recovery crash")
	})
}

func TestFinishedTargetIsNotRestarted(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true}, func(t *testing.T, f *fixture) {
		f.set(func() { f.status.Liveness = Finished })
		f.advanceTime(time.Hour)
		f.expect("5s finished")
		assert.Equal(t, StateFinished, f.Stats().State)
	})
}

func TestLateWatchdogTimerDoesNotCauseAFault(t *testing.T) {
	withFixture(t, fixtureOptions{}, func(_ *testing.T, f *fixture) {
		// Make the timer fire late, as it does in a process that was stopped.
		f.Target.mu.Lock()
		f.timer.Reset(time.Minute)
		f.Target.mu.Unlock()
		f.advanceTime(time.Minute + time.Second)
		f.reportProgress()
		f.expect()
		f.advanceTime(time.Minute)
		f.expect("1m30s fault heartbeat_failure")
	})
}

var stallExemptions = map[string]func(*fixture){
	"quiet": func(f *fixture) { f.QuietFor(time.Hour) },
	"idle":  func(f *fixture) { f.SetPending(false) },
}

func TestQuietAndIdleApplyOnlyToTheInstanceThatSetThem(t *testing.T) {
	for name, exempt := range stallExemptions {
		t.Run(name, func(t *testing.T) {
			withFixture(t, fixtureOptions{hasStatus: true, status: Status{Liveness: Finished}}, func(_ *testing.T, f *fixture) {
				setLiveness := func(liveness Liveness) {
					f.set(func() { f.status = Status{Liveness: liveness, Work: WorkAsSet} })
					f.Check()
					f.advanceTime(time.Minute)
				}
				exempt(f)
				f.advanceTime(time.Minute)
				setLiveness(Running)
				f.expect()
				exempt(f)
				setLiveness(Finished)
				setLiveness(Running)
				f.expect("2m0s finished", "3m30s fault stall")
			})
		})
	}
}

func TestQuietForDuringARestartAppliesToTheNewInstance(t *testing.T) {
	withFixture(t, fixtureOptions{hasRestart: true}, func(_ *testing.T, f *fixture) {
		f.set(func() {
			f.onRestart = func(*Status) error {
				f.QuietFor(time.Hour)
				return nil
			}
		})
		f.advanceTime(time.Hour)
		f.expect("10s fault heartbeat_failure", "12s restart 1")
	})
}

func TestSuccessorHasItsOwnGraceAndIsNotACrash(t *testing.T) {
	options := fixtureOptions{hasStatus: true, status: Status{Instance: "1"}, Policy: Policy{StartupGrace: time.Minute}}
	withFixture(t, options, func(_ *testing.T, f *fixture) {
		f.everySecond(99, f.reportProgress)
		f.set(func() { f.status.Successor = true })
		f.advanceTime(2 * time.Second)
		f.set(func() { f.status.Successor = false })
		f.advanceTime(time.Hour)
		f.expect("2m40s fault stall")
	})
}
