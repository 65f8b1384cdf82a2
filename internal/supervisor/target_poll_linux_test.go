package supervisor

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestCrashIsNotBasedOnAnOldSharedScan(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.target.Kind = KindService
		f.target.Process = configoptional.Some(host.Selector{Arguments: regexp.MustCompile("train")})
		f.start()
		f.advance(f.target.StartupGrace - 2*time.Second)

		// Another target scans the processes, and then the service appears just before its startup grace ends.
		other := f.scanner.Follow(&host.Selector{Arguments: regexp.MustCompile("absent")}, false, nil)
		_, err := other.Poll(time.Now())
		require.NoError(t, err)
		f.fork(7, 1)
		f.advance(10 * time.Second)
		assert.Empty(t, f.events())
		assert.Equal(t, []int32{7}, f.PIDs())
	})
}

func TestHiddenProcessIsUnknownAndItsLogStillCounts(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.target.Kind = KindService
		f.target.Process = configoptional.Some(host.Selector{Arguments: regexp.MustCompile("absent")})
		f.target.Progress = configoptional.Some(ProgressConfig{File: f.dir + "/log"})
		f.target.Restart = configoptional.Some(RestartConfig{Delay: time.Second})
		// As with hidepid, the list has the collector's own process, but not process 1.
		f.fork(2, 1)
		f.write("log", "")
		f.start()
		for step := range 60 {
			f.write("log", strings.Repeat(".", step))
			f.advance(10 * time.Second)
		}
		assert.Empty(t, f.events())
		assert.Equal(t, watchdog.StateUnknown, f.state())
		require.Len(t, f.Problems.Current(), 1)
		assert.Equal(t, client.ProblemPermission, f.Problems.Current()[0].Kind)
		assert.Contains(t, f.Problems.Current()[0].Detail, "hidepid")

		f.advance(10 * time.Minute)
		assert.Equal(t, "fault postponed", f.events())
		assert.Equal(t, []watchdog.FaultKind{watchdog.FaultStall}, f.faultKinds())
	})
}

func TestStallIsFoundWhileOnlyTheLauncherIsSuspended(t *testing.T) {
	for workerState, want := range map[string]string{"S": "fault", "T": ""} {
		withFakeHost(t, func(t *testing.T, f *fixture) {
			f.startProcess(7)
			rest := " 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 7" + strings.Repeat(" 0", 30)
			f.write("proc/7/stat", "7 (launcher) T 1 7 7"+rest)
			f.write("proc/8/stat", "8 (worker) "+workerState+" 7 8 8"+rest)
			f.start()
			f.advance(time.Hour)
			assert.Equal(t, want, f.events())
		})
	}
}

func TestTargetThatWaitsForARestartSharesTheRoutineScan(t *testing.T) {
	devices := &fakeDevices{}
	for _, postponed := range []bool{false, true} {
		withFakeHost(t, func(t *testing.T, f *fixture) {
			devices.mismatched.Store(postponed)
			f.devices = devices
			f.target.Kind = KindService
			f.target.Process = configoptional.Some(host.Selector{Executable: "absent"})
			f.target.Restart = configoptional.Some(RestartConfig{Delay: time.Second, MaxAttempts: 3})
			f.start()
			f.advance(f.target.StartupGrace + time.Minute)
			require.Contains(t, f.events(), "fault")

			// A poll that starts its own scan finds this process. One that shares the other follower's scan does not.
			other := f.scanner.Follow(&host.Selector{Executable: "other"}, false, nil)
			_, err := other.Poll(time.Now())
			require.NoError(t, err)
			f.fork(7, 1)
			f.write("proc/7/comm", "absent\n")
			f.advance(maxPollInterval - 2*time.Millisecond)
			assert.Empty(t, f.PIDs())
			f.advance(2 * maxPollInterval)
			assert.Equal(t, []int32{7}, f.PIDs())
		})
	}
}
