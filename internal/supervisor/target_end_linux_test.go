package supervisor

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	exitedWith0 = 0
	exitedWith1 = 1 << 8
)

// exitAsZombie ends a fake process with a status in the format of the wait system call.
func (f *fixture) exitAsZombie(pid int, waitStatus syscall.Signal) {
	f.write(fmt.Sprintf("proc/%d/stat", pid), fmt.Sprintf("%d (job) Z 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d%s %d\n", pid, pid, strings.Repeat(" 0", 29), waitStatus))
}

func (f *fixture) faultKinds() (kinds []watchdog.FaultKind) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, fault := range f.faults {
		kinds = append(kinds, fault.Kind)
	}
	return kinds
}

func TestExitStatusDecidesWhetherAJobHasCrashed(t *testing.T) {
	for waitStatus, want := range map[syscall.Signal]watchdog.State{
		exitedWith0: watchdog.StateFinished, exitedWith1: watchdog.StateFaulted,
		syscall.SIGSEGV: watchdog.StateFaulted, syscall.SIGTERM: watchdog.StateFaulted,
	} {
		withFakeHost(t, func(t *testing.T, f *fixture) {
			f.startProcess(7)
			f.start()
			f.advance(time.Second)
			f.exitAsZombie(7, waitStatus)
			f.advance(time.Minute)
			assert.Equal(t, want, f.state(), waitStatus)
			f.exit(7)
			f.start()
			f.advance(time.Hour)
			assert.Equal(t, want, f.state(), "after a reload")
		})
	}
}

func TestJobThatARestartAsksToExitHasNotSucceeded(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.target.Restart = configoptional.Some(RestartConfig{Delay: time.Second, MaxAttempts: 3})
		f.startProcess(7)
		f.start()
		f.advance(f.target.StartupGrace + 10*time.Second)
		require.Equal(t, watchdog.StateRestarting, f.state())
		f.exitAsZombie(7, exitedWith0)
		f.advance(time.Minute)
		assert.Equal(t, "fault", f.events())

		f.startProcess(8)
		f.advance(10 * time.Second)
		f.exitAsZombie(8, exitedWith0)
		f.advance(10 * time.Second)
		assert.Equal(t, "fault finished", f.events())
	})
}

func TestOOMKillCountsForEveryTargetThatItEnds(t *testing.T) {
	oom := watchdog.FaultOutOfMemory
	for name, c := range map[string]struct {
		victim     int32
		waitStatus syscall.Signal
		want       []watchdog.FaultKind
	}{
		"the process itself":             {7, syscall.SIGKILL, []watchdog.FaultKind{oom, oom, oom}},
		"a worker that ends its parent":  {8, exitedWith1, []watchdog.FaultKind{oom, oom, oom}},
		"a worker newer than any poll":   {10, exitedWith1, []watchdog.FaultKind{oom, oom, oom}},
		"a worker of a job that goes on": {8, exitedWith0, nil},
		"an unrelated process":           {9, exitedWith1, make([]watchdog.FaultKind, 3)},
	} {
		withFakeHost(t, func(t *testing.T, f *fixture) {
			for _, id := range []string{"second", "third"} {
				other := f.target
				other.ID = id
				f.others = append(f.others, other)
			}
			f.startProcess(7)
			f.fork(8, 7)
			f.fork(9, 1)
			f.start()
			f.advance(time.Second)
			f.exit(8)
			f.fork(10, 7)
			f.RecordOOMKill(c.victim)
			f.exitAsZombie(7, c.waitStatus)
			f.advance(10 * time.Second)
			assert.Equal(t, c.want, f.faultKinds(), name)
		})
	}
}

func TestExitWhileTheHostShutsDownIsNoCrash(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"systemd says so":    {"run/systemd/system/unit": "", "systemctl": "#!/bin/sh\necho stopping; exit 1\n"},
		"logins are blocked": {"run/nologin": "System is going down.\n"},
	} {
		withFakeHost(t, func(t *testing.T, f *fixture) {
			t.Setenv("PATH", f.dir)
			f.target.Kind = KindService
			f.startProcess(7)
			f.start()
			f.advance(time.Second)
			f.write("systemctl", "")
			for path, content := range files {
				f.write(path, content)
			}
			require.NoError(t, os.Chmod(f.dir+"/systemctl", 0o700))
			f.exitAsZombie(7, syscall.SIGKILL)
			f.advance(10 * time.Second)
			assert.Empty(t, f.events(), name)
			require.Len(t, f.Problems.Current(), 1)
			assert.Equal(t, client.ProblemHostShutdown, f.Problems.Current()[0].Kind)

			require.NoError(t, os.RemoveAll(f.dir+"/run"))
			f.advance(10 * time.Second)
			assert.Equal(t, "fault", f.events(), "the shutdown was cancelled")
			assert.Empty(t, f.Problems.Current())
		})
	}
}

func TestTerminationIsACrashOnlyIfTheCollectorIsNotStoppedToo(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.target.PollInterval = 100 * time.Millisecond
		f.write("run/nologin", "System is booting up.\n")
		f.startProcess(7)
		f.start()
		f.advance(time.Second)
		f.exitAsZombie(7, syscall.SIGTERM)
		f.advance(shutdownWait / 2)
		assert.Empty(t, f.events())
		f.write("pid", "a pid file that cannot be used does not hide the exit")
		f.advance(shutdownWait)
		assert.Equal(t, []watchdog.Fault{{Kind: watchdog.FaultCrash, Detail: "process 7 exited on signal 15 (terminated)"}}, f.faults)
	})
}

func TestTerminationIsACrashAtOnceIfSystemdIsRunning(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		t.Setenv("PATH", f.dir)
		f.target.PollInterval = 100 * time.Millisecond
		f.write("run/systemd/system/unit", "")
		f.write("systemctl", "#!/bin/sh\necho running\n")
		require.NoError(t, os.Chmod(f.dir+"/systemctl", 0o700))
		f.startProcess(7)
		f.start()
		f.advance(time.Second)
		f.exitAsZombie(7, syscall.SIGTERM)
		f.advance(shutdownWait / 4)
		assert.Equal(t, "fault", f.events())
	})
}
