package supervisor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestFirstAnnouncementHoldsThroughAReloadUntilTheNextProcess(t *testing.T) {
	for _, beat := range []client.Heartbeat{{Pending: new(false)}, {QuietFor: new(client.Duration(time.Hour))}} {
		withFakeHost(t, func(t *testing.T, r *rig) {
			r.start()
			r.pass(time.Second)
			r.run(7)
			r.beat(beat)
			r.pass(10 * time.Minute)
			r.start()
			r.pass(10 * time.Minute)
			assert.Empty(t, r.events())
			r.exit(7)
			r.run(8)
			r.start()
			r.pass(10 * time.Minute)
			assert.Equal(t, "fault", r.events())
		})
	}
}

func TestFirstHeartbeatOfAJobWithNoProcessCounts(t *testing.T) {
	withFakeHost(t, func(t *testing.T, r *rig) {
		r.target.Process = configoptional.None[host.Selector]()
		r.start()
		r.pass(time.Second)
		r.beat(client.Heartbeat{Progress: new(uint64(1)), QuietFor: new(client.Duration(time.Hour))})
		r.pass(10 * time.Minute)
		assert.Empty(t, r.events())
		r.beat(client.Heartbeat{Progress: new(uint64(4))})
		assert.EqualValues(t, 3, r.find(controller, theJob).watched.Stats().Progress)
	})
}

func TestExitStatusHoldsThroughAReloadUntilTheNextProcess(t *testing.T) {
	for exitCode, want := range map[int]watchdog.State{0: watchdog.StateFinished, 1: watchdog.StateFaulted} {
		withFakeHost(t, func(t *testing.T, r *rig) {
			r.run(7)
			r.start()
			r.pass(time.Second)
			require.NoError(t, r.Finish(controller, theJob, exitCode))
			if exitCode != 0 {
				r.exit(7)
			}
			r.pass(time.Minute)
			r.start()
			r.pass(time.Hour)
			assert.Equal(t, want, r.state())

			r.run(8)
			r.start()
			r.pass(time.Second)
			r.beat(client.Heartbeat{Progress: new(uint64(1))})
			r.beat(client.Heartbeat{Progress: new(uint64(2))})
			assert.Equal(t, watchdog.StateActive, r.state())
		})
	}
}

func TestWordOfAProcessThatNoPollHasSeenCounts(t *testing.T) {
	for name, c := range map[string]struct {
		say  func(*rig) error
		want watchdog.State
	}{
		"an error": {func(r *rig) error {
			_, err := r.Heartbeat(controller, theJob, &client.Heartbeat{Error: new(watchdog.FaultOutOfMemory)})
			return err
		}, watchdog.StateFaulted},
		"a failure": {func(r *rig) error { return r.Finish(controller, theJob, 1) }, watchdog.StateFaulted},
		"a success": {func(r *rig) error { return r.Finish(controller, theJob, 0) }, watchdog.StateFinished},
	} {
		withFakeHost(t, func(t *testing.T, r *rig) {
			r.start()
			r.pass(time.Second)
			r.run(7)
			require.NoError(t, c.say(r))
			r.pass(time.Minute)
			assert.Equal(t, c.want, r.state(), name)
			assert.NotContains(t, r.events(), "recovery", name)
		})
	}
}

func TestJobThatReportsAnErrorAndThenSucceedsIsFinished(t *testing.T) {
	withFakeHost(t, func(t *testing.T, r *rig) {
		r.run(7)
		r.start()
		r.pass(time.Second)
		r.beat(client.Heartbeat{Error: new(watchdog.FaultOutOfMemory)})
		require.NoError(t, r.Finish(controller, theJob, 0))
		r.pass(time.Hour)
		assert.Equal(t, "fault finished", r.events())
	})
}

func TestSuccessorInAPidFileHasItsGrace(t *testing.T) {
	withFakeHost(t, func(t *testing.T, r *rig) {
		r.run(7)
		r.start()
		r.pass(4 * time.Minute)
		r.run(8)
		r.pass(4 * time.Minute)
		assert.Empty(t, r.events())
		r.pass(2 * time.Minute)
		assert.Equal(t, "fault", r.events())
	})
}
