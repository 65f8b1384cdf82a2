package watchdog

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var noHeartbeat = Policy{HeartbeatTimeout: Off}

func TestSilenceIsAHeartbeatFailureAtItsDeadline(t *testing.T) {
	withRig(t, rigOptions{}, func(_ *testing.T, r *rig) {
		r.every(3, r.work)
		r.pass(time.Hour)
		r.expect("13s fault heartbeat_failure")
		r.work()
		r.expect("1h0m3s recovery heartbeat_failure")
	})
}

func TestHeartbeatsWithoutProgressAreAStall(t *testing.T) {
	withRig(t, rigOptions{}, func(t *testing.T, r *rig) {
		r.every(2, r.work)
		r.every(100, r.Heartbeat)
		r.work()
		r.expect("32s fault stall", "1m42s recovery stall")

		fault, recovery := r.events[0], r.events[1]
		assert.Equal(t, "no progress for 30s", fault.Fault.Detail)
		assert.NotEmpty(t, fault.Incident)
		assert.Equal(t, fault.Incident, recovery.Incident)
		assert.Equal(t, 70*time.Second, recovery.Downtime)
		assert.Zero(t, fault.Attempts+fault.MaxAttempts, "nothing restarts this target")
		assert.Equal(t, 100*time.Second, r.Stats().LongestGap)
	})
}

func TestStallClockStartsWhenWorkBecomesPending(t *testing.T) {
	withRig(t, rigOptions{Policy: noHeartbeat}, func(t *testing.T, r *rig) {
		r.SetPending(false)
		r.pass(8 * time.Hour)
		assert.Equal(t, StateIdle, r.Stats().State)
		r.SetPending(true)
		r.pass(time.Minute)
		r.expect("8h0m30s fault stall")
	})
}

func TestStalledTargetThatGoesIdleIsNeitherRecoveredNorRestarted(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true}, func(_ *testing.T, r *rig) {
		r.pass(31 * time.Second)
		r.set(func() { r.status.Work = WorkNone })
		r.pass(time.Hour)
		r.expect("30s fault stall")
	})
}

func TestGraceHoldsEvenAfterEarlyProgress(t *testing.T) {
	withRig(t, rigOptions{Policy: Policy{StartupGrace: 10 * time.Minute}}, func(t *testing.T, r *rig) {
		assert.Equal(t, StateStarting, r.Stats().State)
		r.work()
		r.pass(time.Hour)
		r.expect("10m0s fault heartbeat_failure")
	})
}

func TestQuietForExcusesAPause(t *testing.T) {
	withRig(t, rigOptions{}, func(_ *testing.T, r *rig) {
		r.QuietFor(5 * time.Minute)
		r.pass(4 * time.Minute)
		r.QuietFor(2 * time.Minute)
		r.pass(time.Hour)
		r.expect("6m0s fault heartbeat_failure")
	})
}

func TestProgressSinceTheLastPollIsSeenBeforeAFault(t *testing.T) {
	options := rigOptions{polled: true, status: Status{HasProgress: true}}
	options.PollInterval, options.HeartbeatTimeout = 20*time.Second, Off
	withRig(t, options, func(_ *testing.T, r *rig) {
		r.pass(29 * time.Second)
		r.set(func() { r.status.Progress = 1 })
		r.pass(time.Minute)
		r.expect("1m0s fault stall")
	})
}

func TestCounterThatStartsAgainIsProgress(t *testing.T) {
	withRig(t, rigOptions{polled: true, status: Status{HasProgress: true, Progress: 900}}, func(t *testing.T, r *rig) {
		for _, total := range []uint64{910, 0, 5} {
			r.pass(21 * time.Second)
			r.set(func() { r.status.Progress = total })
		}
		r.pass(20 * time.Second)
		r.expect()
		assert.EqualValues(t, 15, r.Stats().Progress)
	})
}

func TestTimeOutOfSightIsNotHeldAgainstTheTarget(t *testing.T) {
	for name, hide := range map[string]func(*rig){
		"unreadable status":   func(r *rig) { r.statusErr = errors.New("permission denied") },
		"unreadable progress": func(r *rig) { r.status.Work = WorkUnknown },
		"stopped":             func(r *rig) { r.status.Liveness = Stopped },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, rigOptions{polled: true}, func(t *testing.T, r *rig) {
				r.pass(6 * time.Second)
				r.set(func() { hide(r) })
				r.pass(time.Hour)
				assert.Equal(t, StateUnknown, r.Stats().State)
				r.set(func() { r.status, r.statusErr = Status{}, nil })
				r.pass(time.Minute)
				r.expect("1h0m30s fault stall")
			})
		})
	}
}

func TestExitIsACrashButNotBeforeTheTargetHasHadTimeToAppear(t *testing.T) {
	options := rigOptions{polled: true, status: Status{Liveness: Exited}, Policy: Policy{StartupGrace: time.Minute}}
	withRig(t, options, func(_ *testing.T, r *rig) {
		r.pass(2 * time.Minute)
		r.expect("1m0s fault crash")
	})
	withRig(t, options, func(t *testing.T, r *rig) {
		r.set(func() { r.status = Status{} })
		r.pass(7 * time.Second)
		r.set(func() { r.status = Status{Liveness: Exited, Detail: "killed by signal 9"} })
		r.Check()
		r.expect("7s fault crash")
		assert.Equal(t, "killed by signal 9", r.events[0].Fault.Detail)
	})
}

func TestReplacedInstanceIsACrashThatNeedsNoRestart(t *testing.T) {
	options := rigOptions{polled: true, restarted: true, status: Status{Instance: "1"}}
	options.StartupGrace = time.Minute
	withRig(t, options, func(_ *testing.T, r *rig) {
		r.set(func() { r.status.Instance = "2" })
		r.pass(50 * time.Second)
		r.work()
		r.expect("5s fault crash", "50s recovery crash")
	})
}

func TestFinishedTargetIsLeftAlone(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true}, func(t *testing.T, r *rig) {
		r.set(func() { r.status.Liveness = Finished })
		r.pass(time.Hour)
		r.expect("5s finished")
		assert.Equal(t, StateFinished, r.Stats().State)
	})
}

func TestWatchdogsOwnAbsenceIsNotHeldAgainstTheTarget(t *testing.T) {
	withRig(t, rigOptions{}, func(_ *testing.T, r *rig) {
		// The timer comes late, as it does to a process that was stopped.
		r.Target.mu.Lock()
		r.timer.Reset(time.Minute)
		r.Target.mu.Unlock()
		r.pass(time.Minute + time.Second)
		r.work()
		r.expect()
		r.pass(time.Minute)
		r.expect("1m30s fault heartbeat_failure")
	})
}

var excuses = map[string]func(*rig){
	"quiet": func(r *rig) { r.QuietFor(time.Hour) },
	"idle":  func(r *rig) { r.SetPending(false) },
}

func TestAnnouncementBelongsToTheInstanceThatMadeIt(t *testing.T) {
	for name, announce := range excuses {
		t.Run(name, func(t *testing.T) {
			withRig(t, rigOptions{polled: true, status: Status{Liveness: Finished}}, func(_ *testing.T, r *rig) {
				become := func(liveness Liveness) {
					r.set(func() { r.status = Status{Liveness: liveness, Work: WorkAsSet} })
					r.Check()
					r.pass(time.Minute)
				}
				announce(r)
				r.pass(time.Minute)
				become(Running)
				r.expect()
				announce(r)
				become(Finished)
				become(Running)
				r.expect("2m0s finished", "3m30s fault stall")
			})
		})
	}
}

func TestAnnouncementDuringARestartIsTheNewInstances(t *testing.T) {
	withRig(t, rigOptions{restarted: true}, func(_ *testing.T, r *rig) {
		r.set(func() {
			r.onRestart = func(*Status) error {
				r.QuietFor(time.Hour)
				return nil
			}
		})
		r.pass(time.Hour)
		r.expect("10s fault heartbeat_failure", "12s restart 1")
	})
}

func TestSuccessorHasItsOwnGraceAndIsNoCrash(t *testing.T) {
	options := rigOptions{polled: true, status: Status{Instance: "1"}, Policy: Policy{StartupGrace: time.Minute}}
	withRig(t, options, func(_ *testing.T, r *rig) {
		r.every(99, r.work)
		r.set(func() { r.status.Successor = true })
		r.pass(2 * time.Second)
		r.set(func() { r.status.Successor = false })
		r.pass(time.Hour)
		r.expect("2m40s fault stall")
	})
}
