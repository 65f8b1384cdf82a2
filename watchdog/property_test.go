package watchdog

import (
	"errors"
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// model drives a machine as a Target does, and checks what must always hold.
type model struct {
	m      *machine
	now    instant
	wakeAt instant

	looking, restarting bool
	incident            string
	failed              bool
	attemptsRunning     int
}

func (o *model) step(t *rapid.T) {
	orders := o.m.step(o.now)
	for _, event := range o.m.events {
		switch event.Kind {
		case EventFault:
			require.Empty(t, o.incident, "a second fault in one episode")
			o.incident = event.Incident
		case EventRecovery:
			require.NotEmpty(t, o.incident, "a recovery without a fault")
			require.Equal(t, o.incident, event.Incident)
			require.False(t, o.failed, "a permanent failure ended without a reset")
			o.incident, o.attemptsRunning = "", 0
		case EventFinished:
			o.incident, o.attemptsRunning = "", 0
		case EventPermanentFailure:
			require.False(t, o.failed, "a second permanent failure")
			o.failed = true
		case EventBreaker, EventRestart, EventPostponed:
		}
	}
	o.m.events = nil
	if orders.look {
		require.False(t, o.looking, "two looks at once")
		o.looking = true
	}
	if orders.restart != nil {
		require.False(t, o.restarting, "two restarts at once")
		require.False(t, o.failed, "a restart after a permanent failure")
		require.NotEqual(t, BreakerOpen, o.m.breaker.State, "a restart with the breaker open")
		require.NotEmpty(t, o.incident, "a restart without a fault")
		require.False(t, o.m.vitals.unseen(), "a restart of a target that cannot be seen")
		require.Less(t, o.attemptsRunning, o.m.policy.MaxAttempts, "a restart beyond the limit")
		o.restarting = true
	}
	require.Greater(t, orders.wakeAt, o.now, "the timer would spin")
	o.wakeAt = orders.wakeAt
}

func (o *model) actions() map[string]func(*rapid.T) {
	v := &o.m.vitals
	return map[string]func(*rapid.T){
		"": o.step,
		"wait": func(t *rapid.T) {
			o.now = min(o.wakeAt, o.now+time.Duration(rapid.IntRange(1, 90).Draw(t, "seconds"))*time.Second)
		},
		"heartbeat": func(*rapid.T) { v.answer(o.now) },
		"progress":  func(*rapid.T) { v.advance(o.now, 1) },
		"fail":      func(*rapid.T) { o.m.fail(o.now, Fault{Kind: FaultDeviceError}) },
		"started":   func(*rapid.T) { o.m.started(o.now) },
		"pending":   func(t *rapid.T) { v.announceWork(o.now, rapid.Bool().Draw(t, "pending")) },
		"process restarts": func(*rapid.T) {
			if o.restarting {
				o.attemptsRunning++
			}
			wall := time.Unix(0, 0)
			memory := o.m.memory(o.now, wall)
			*o.m = *newMachine(o.now, o.m.policy, o.m.looks.possible, true)
			o.m.vitals.policy = &o.m.policy
			o.m.recall(o.now, wall, &memory)
			o.looking, o.restarting = false, false
		},
		"operator": func(t *rapid.T) {
			if rapid.IntRange(0, 3).Draw(t, "trip") == 0 {
				o.m.trip(o.now, "maintenance")
				return
			}
			o.m.reset(o.now)
			o.failed, o.attemptsRunning = false, 0
		},
		"callback returns": func(t *rapid.T) {
			err := rapid.SampledFrom([]error{nil, nil, errors.New("no"), ErrPostponed, errNoAnswer}).Draw(t, "error")
			if o.restarting {
				if !errors.Is(err, ErrPostponed) {
					o.attemptsRunning++
				}
				o.restarting = false
				o.m.restarted(o.now, &Attempt{}, err)
			} else if o.looking {
				o.looking = false
				o.m.looked(o.now, new(anyStatus.Draw(t, "status")), err)
			}
		},
	}
}

var anyStatus = rapid.Custom(func(t *rapid.T) Status {
	return Status{
		Liveness:    rapid.SampledFrom([]Liveness{Running, Running, Exited, Exited, Stopped, Finished}).Draw(t, "liveness"),
		Instance:    rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "instance"),
		Fault:       rapid.SampledFrom([]*Fault{nil, nil, nil, {Kind: FaultDeviceError}}).Draw(t, "fault"),
		Successor:   rapid.Bool().Draw(t, "successor"),
		Remains:     rapid.Bool().Draw(t, "remains"),
		Succeeded:   rapid.Bool().Draw(t, "succeeded"),
		Silent:      rapid.Bool().Draw(t, "silent"),
		HasProgress: rapid.Bool().Draw(t, "has progress"),
		Progress:    rapid.Uint64Max(2).Draw(t, "progress"),
		Work:        Work(rapid.Uint8Max(uint8(WorkAsSet)).Draw(t, "work")),
	}
})

func TestMachineKeepsItsPromises(t *testing.T) {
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
			MaxAttempts:      rapid.IntRange(1, 3).Draw(t, "attempts"),
			Breaker:          BreakerPolicy{Failures: rapid.IntRange(1, 5).Draw(t, "failures")},
		}.resolve()
		require.NoError(t, err)
		o := &model{m: newMachine(0, policy, rapid.Bool().Draw(t, "polled"), true)}
		t.Repeat(o.actions())
	})
}
