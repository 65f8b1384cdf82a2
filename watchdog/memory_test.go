package watchdog

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAttemptsAndPermanentFailureOutliveTheWatchdog(t *testing.T) {
	options := rigOptions{polled: true, restarted: true, Policy: livenessOnly, status: Status{Liveness: Exited}}
	var incident string
	life := func(lasts time.Duration, want ...string) {
		withRig(t, options, func(t *testing.T, r *rig) {
			r.set(func() { r.onRestart = func(*Status) error { return errors.New("no") } })
			r.pass(lasts)
			r.expect(want...)
			if memory := r.memory.Load(); memory != nil {
				options.memory = *memory
			}
			if incident != "" {
				assert.Equal(t, incident, options.memory.Episode.Incident)
			}
			incident = options.memory.Episode.Incident
		})
	}
	life(7*time.Second, "0s fault crash", "2s restart 1", "6s restart 2")
	life(time.Hour, "8s restart 3", "8s permanent_failure crash")
	life(time.Hour)
}

func TestRememberedFaultIsNotActedOnOnceItHasPassed(t *testing.T) {
	memory := Memory{Episode: &Episode{Incident: "I", Fault: Fault{Kind: FaultDeviceError}}}
	withRig(t, rigOptions{polled: true, restarted: true, memory: memory}, func(t *testing.T, r *rig) {
		r.pass(20 * time.Second)
		r.work()
		r.expect("20s recovery device_error")
		assert.Equal(t, "I", r.events[0].Incident)
	})
}

func TestOpenBreakerIsNotProlongedByAClockSetBack(t *testing.T) {
	memory := Memory{Breaker: Breaker{State: BreakerOpen}, BreakerChanged: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}
	withRig(t, rigOptions{memory: memory, Policy: livenessOnly}, func(_ *testing.T, r *rig) {
		r.pass(time.Minute)
		r.expect("30s breaker half_open", "30s breaker closed")
	})
}

func TestAnnouncementsOutliveTheWatchdogButNotTheInstance(t *testing.T) {
	for name, announce := range excuses {
		t.Run(name, func(t *testing.T) {
			options := rigOptions{polled: true, status: Status{Work: WorkAsSet}}
			withRig(t, options, func(_ *testing.T, r *rig) {
				announce(r)
				options.memory = *r.memory.Load()
			})
			withRig(t, options, func(_ *testing.T, r *rig) {
				r.pass(59 * time.Minute)
				r.expect()
			})
			options.status.Successor = true
			withRig(t, options, func(_ *testing.T, r *rig) {
				r.set(func() { r.status.Successor = false })
				r.pass(time.Minute)
				r.expect("30s fault stall")
			})
		})
	}
}
