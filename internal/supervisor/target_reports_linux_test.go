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

func TestIdleAndQuietForSurviveAReloadUntilTheNextProcess(t *testing.T) {
	for _, beat := range []client.Heartbeat{{Pending: new(false)}, {QuietFor: new(client.Duration(time.Hour))}} {
		withFakeHost(t, func(t *testing.T, f *fixture) {
			f.start()
			f.advance(time.Second)
			f.startProcess(7)
			f.heartbeat(beat)
			f.advance(10 * time.Minute)
			f.start()
			f.advance(10 * time.Minute)
			assert.Empty(t, f.events())
			f.exit(7)
			f.startProcess(8)
			f.start()
			f.advance(10 * time.Minute)
			assert.Equal(t, "fault", f.events())
		})
	}
}

func TestFirstHeartbeatOfAJobWithNoProcessCounts(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.target.Process = configoptional.None[host.Selector]()
		f.start()
		f.advance(time.Second)
		f.heartbeat(client.Heartbeat{Progress: new(uint64(1)), QuietFor: new(client.Duration(time.Hour))})
		f.advance(10 * time.Minute)
		assert.Empty(t, f.events())
		f.heartbeat(client.Heartbeat{Progress: new(uint64(4))})
		assert.EqualValues(t, 3, f.find(controller, jobRef).job.Stats().Progress)
	})
}

func TestExitStatusSurvivesAReloadUntilTheNextProcess(t *testing.T) {
	for exitCode, want := range map[int]watchdog.State{0: watchdog.StateFinished, 1: watchdog.StateFaulted} {
		withFakeHost(t, func(t *testing.T, f *fixture) {
			f.startProcess(7)
			f.start()
			f.advance(time.Second)
			require.NoError(t, f.Finish(controller, jobRef, exitCode))
			if exitCode != 0 {
				f.exit(7)
			}
			f.advance(time.Minute)
			f.start()
			f.advance(time.Hour)
			assert.Equal(t, want, f.state())

			f.startProcess(8)
			f.start()
			f.advance(time.Second)
			f.heartbeat(client.Heartbeat{Progress: new(uint64(1))})
			f.heartbeat(client.Heartbeat{Progress: new(uint64(2))})
			assert.Equal(t, watchdog.StateActive, f.state())
		})
	}
}

func TestReportSentBeforeAPollFindsTheProcessIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		report func(*fixture) error
		want   watchdog.State
	}{
		"an error": {func(f *fixture) error {
			_, err := f.Heartbeat(controller, jobRef, &client.Heartbeat{Error: new(watchdog.FaultOutOfMemory)})
			return err
		}, watchdog.StateFaulted},
		"a failure": {func(f *fixture) error { return f.Finish(controller, jobRef, 1) }, watchdog.StateFaulted},
		"a success": {func(f *fixture) error { return f.Finish(controller, jobRef, 0) }, watchdog.StateFinished},
	} {
		withFakeHost(t, func(t *testing.T, f *fixture) {
			f.start()
			f.advance(time.Second)
			f.startProcess(7)
			require.NoError(t, c.report(f))
			f.advance(time.Minute)
			assert.Equal(t, c.want, f.state(), name)
			assert.NotContains(t, f.events(), "recovery", name)
		})
	}
}

func TestJobThatReportsAnErrorAndThenSucceedsIsFinished(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.startProcess(7)
		f.start()
		f.advance(time.Second)
		f.heartbeat(client.Heartbeat{Error: new(watchdog.FaultOutOfMemory)})
		require.NoError(t, f.Finish(controller, jobRef, 0))
		f.advance(time.Hour)
		assert.Equal(t, "fault finished", f.events())
	})
}

func TestSuccessorInAPidFileGetsANewStartupGrace(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.startProcess(7)
		f.start()
		f.advance(4 * time.Minute)
		f.startProcess(8)
		f.advance(4 * time.Minute)
		assert.Empty(t, f.events())
		f.advance(2 * time.Minute)
		assert.Equal(t, "fault", f.events())
	})
}
