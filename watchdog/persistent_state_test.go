package watchdog

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAttemptsAndPermanentFailureAreRestored(t *testing.T) {
	options := fixtureOptions{hasStatus: true, hasRestart: true, Policy: livenessOnly, status: Status{Liveness: Exited}}
	var incident string
	runWatchdog := func(duration time.Duration, want ...string) {
		withFixture(t, options, func(t *testing.T, f *fixture) {
			f.set(func() { f.onRestart = func(*Status) error { return errors.New("no") } })
			f.advanceTime(duration)
			f.expect(want...)
			if saved := f.saved.Load(); saved != nil {
				options.saved = *saved
			}
			if incident != "" {
				assert.Equal(t, incident, options.saved.Episode.Incident)
			}
			incident = options.saved.Episode.Incident
		})
	}
	runWatchdog(7*time.Second, "0s fault crash", "2s restart 1", "6s restart 2")
	runWatchdog(time.Hour, "8s restart 3", "8s permanent_failure crash")
	runWatchdog(time.Hour)
}

func TestRestoredFaultThatHasEndedCausesNoRestart(t *testing.T) {
	saved := Memory{Episode: &Episode{Incident: "I", Fault: Fault{Kind: FaultDeviceError}}}
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true, saved: saved}, func(t *testing.T, f *fixture) {
		f.advanceTime(20 * time.Second)
		f.reportProgress()
		f.expect("20s recovery device_error")
		assert.Equal(t, "I", f.events[0].Incident)
	})
}

func TestOpenBreakerIsNotProlongedByAClockSetBack(t *testing.T) {
	saved := Memory{Breaker: Breaker{State: BreakerOpen}, BreakerChanged: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}
	withFixture(t, fixtureOptions{saved: saved, Policy: livenessOnly}, func(_ *testing.T, f *fixture) {
		f.advanceTime(time.Minute)
		f.expect("30s breaker half_open", "30s breaker closed")
	})
}

func TestQuietAndIdleAreRestoredOnlyForTheSameInstance(t *testing.T) {
	for name, exempt := range stallExemptions {
		t.Run(name, func(t *testing.T) {
			options := fixtureOptions{hasStatus: true, status: Status{Work: WorkAsSet}}
			withFixture(t, options, func(_ *testing.T, f *fixture) {
				exempt(f)
				options.saved = *f.saved.Load()
			})
			withFixture(t, options, func(_ *testing.T, f *fixture) {
				f.advanceTime(59 * time.Minute)
				f.expect()
			})
			options.status.Successor = true
			withFixture(t, options, func(_ *testing.T, f *fixture) {
				f.set(func() { f.status.Successor = false })
				f.advanceTime(time.Minute)
				f.expect("30s fault stall")
			})
		})
	}
}
