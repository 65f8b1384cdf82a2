package watchdog

import (
	"errors"
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// simulation drives a machine as a Target does, and checks the invariants.
type simulation struct {
	m      *machine
	now    instant
	wakeAt instant

	polling, restarting bool
	incident            string
	failed              bool
	attemptsInEpisode   int
}

func (sim *simulation) step(t *rapid.T) {
	next := sim.m.step(sim.now)
	for _, event := range sim.m.events {
		switch event.Kind {
		case EventFault:
			require.Empty(t, sim.incident, "a second fault in one episode")
			sim.incident = event.Incident
		case EventRecovery:
			require.NotEmpty(t, sim.incident, "a recovery without a fault")
			require.Equal(t, sim.incident, event.Incident)
			require.False(t, sim.failed, "a permanent failure ended without a reset")
			sim.incident = ""
			sim.attemptsInEpisode = 0
		case EventFinished:
			sim.incident = ""
			sim.attemptsInEpisode = 0
		case EventPermanentFailure:
			require.False(t, sim.failed, "a second permanent failure")
			sim.failed = true
		case EventBreaker, EventRestart, EventPostponed:
		}
	}
	sim.m.events = nil
	if next.poll {
		require.False(t, sim.polling, "two polls at once")
		sim.polling = true
	}
	if next.restart != nil {
		require.False(t, sim.restarting, "two restarts at once")
		require.False(t, sim.failed, "a restart after a permanent failure")
		require.NotEqual(t, BreakerOpen, sim.m.breaker.State, "a restart with the breaker open")
		require.NotEmpty(t, sim.incident, "a restart without a fault")
		require.False(t, sim.m.observed.stoppedOrUnreadable(), "a restart of a target that is stopped or unreadable")
		require.Less(t, sim.attemptsInEpisode, sim.m.policy.MaxAttempts, "a restart beyond the limit")
		sim.restarting = true
	}
	require.Greater(t, next.wakeAt, sim.now, "the timer would spin")
	sim.wakeAt = next.wakeAt
}

func (sim *simulation) actions() map[string]func(*rapid.T) {
	obs := &sim.m.observed
	return map[string]func(*rapid.T){
		// rapid runs the action with no name after every other action.
		"": sim.step,
		"wait": func(t *rapid.T) {
			sim.now = min(sim.wakeAt, sim.now+time.Duration(rapid.IntRange(1, 90).Draw(t, "seconds"))*time.Second)
		},
		"heartbeat": func(*rapid.T) { obs.recordHeartbeat(sim.now) },
		"progress":  func(*rapid.T) { obs.recordProgress(sim.now, 1) },
		"fail":      func(*rapid.T) { sim.m.fail(sim.now, Fault{Kind: FaultDeviceError}) },
		"started":   func(*rapid.T) { sim.m.started(sim.now) },
		"pending":   func(t *rapid.T) { obs.setPending(sim.now, rapid.Bool().Draw(t, "pending")) },
		"the watchdog's own process restarts": func(*rapid.T) {
			if sim.restarting {
				sim.attemptsInEpisode++
			}
			wall := time.Unix(0, 0)
			saved := sim.m.persistentState(sim.now, wall)
			*sim.m = *newMachine(sim.now, sim.m.policy, sim.m.polls.enabled, true)
			sim.m.observed.policy = &sim.m.policy
			sim.m.restore(sim.now, wall, &saved)
			sim.polling = false
			sim.restarting = false
		},
		"operator": func(t *rapid.T) {
			if rapid.IntRange(0, 3).Draw(t, "trip") == 0 {
				sim.m.trip(sim.now, "maintenance")
				return
			}
			sim.m.reset(sim.now)
			sim.failed = false
			sim.attemptsInEpisode = 0
		},
		"callback returns": func(t *rapid.T) {
			err := rapid.SampledFrom([]error{nil, nil, errors.New("no"), ErrPostponed, errPollTimeout}).Draw(t, "error")
			if sim.restarting {
				if !errors.Is(err, ErrPostponed) {
					sim.attemptsInEpisode++
				}
				sim.restarting = false
				sim.m.restartFinished(sim.now, &Attempt{}, err)
			} else if sim.polling {
				sim.polling = false
				sim.m.pollFinished(sim.now, new(anyStatus.Draw(t, "status")), err)
			}
		},
	}
}

var anyStatus = rapid.Custom(func(t *rapid.T) Status {
	return Status{
		Liveness:         rapid.SampledFrom([]Liveness{Running, Running, Exited, Exited, Stopped, Finished}).Draw(t, "liveness"),
		Instance:         rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "instance"),
		Fault:            rapid.SampledFrom([]*Fault{nil, nil, nil, {Kind: FaultDeviceError}}).Draw(t, "fault"),
		Successor:        rapid.Bool().Draw(t, "successor"),
		Remains:          rapid.Bool().Draw(t, "remains"),
		Succeeded:        rapid.Bool().Draw(t, "succeeded"),
		Silent:           rapid.Bool().Draw(t, "silent"),
		HeartbeatUnknown: rapid.Bool().Draw(t, "heartbeat unknown"),
		LivenessUnknown:  rapid.Bool().Draw(t, "liveness unknown"),
		HasProgress:      rapid.Bool().Draw(t, "has progress"),
		Progress:         rapid.Uint64Max(2).Draw(t, "progress"),
		Work:             Work(rapid.Uint8Max(uint8(WorkAsSet)).Draw(t, "work")),
	}
})

func TestMachineInvariants(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.steps": "150"} {
		if setting := flag.Lookup(name); setting.Value.String() == setting.DefValue {
			require.NoError(t, flag.Set(name, value))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		timeout := rapid.SampledFrom([]time.Duration{Off, 3 * time.Second, time.Minute})
		policy, err := Policy{
			StallTimeout:     timeout.Draw(t, "stall"),
			HeartbeatTimeout: timeout.Draw(t, "heartbeat"),
			StartupGrace:     timeout.Draw(t, "grace"),
			RestartDelay:     timeout.Draw(t, "delay"),
			AwaitStatus:      rapid.Bool().Draw(t, "await"),
			MaxAttempts:      rapid.IntRange(1, 3).Draw(t, "attempts"),
			Breaker:          BreakerPolicy{Failures: rapid.IntRange(1, 5).Draw(t, "failures")},
		}.resolve()
		require.NoError(t, err)
		sim := &simulation{m: newMachine(0, policy, rapid.Bool().Draw(t, "polled"), true)}
		t.Repeat(sim.actions())
	})
}
