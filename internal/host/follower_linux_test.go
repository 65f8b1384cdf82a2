package host

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var currentUser = User(fmt.Sprint(os.Getuid()))

func fakeProcess(pid, start int, state string) map[string]string {
	return map[string]string{
		fmt.Sprintf("proc/%d/stat", pid):   fmt.Sprintf("%d (job) %s 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d%s\n", pid, state, start, strings.Repeat(" 0", 30)),
		fmt.Sprintf("proc/%d/cgroup", pid): "0::/jobs/a\n",
	}
}

// The root is a tree of files, and nothing is signalled.
func TestReusedPidIsNotTheSameProcess(t *testing.T) {
	dir := t.TempDir()
	write := func(files map[string]string) { telemetrytest.Tree(t, dir, files) }
	write(fakeProcess(7, 100, "S"))
	write(map[string]string{"job.pid": "7\n"})
	require.NoError(t, os.Symlink("2", dir+"/proc/self"))
	f := Root(dir).NewScanner().Follow(&Selector{PIDFile: dir + "/job.pid", Cgroup: "/jobs"}, false, nil)
	defer f.Close()
	poll := func() Observation {
		observation, err := f.Poll(time.Time{})
		require.NoError(t, err)
		return observation
	}

	first := Instance{PID: 7, Start: 100}
	assert.Equal(t, Observation{Instance: first}, poll())
	write(map[string]string{"sys/fs/cgroup/jobs/a/cgroup.events": "populated 1\nfrozen 1\n"})
	assert.True(t, poll().Suspended)

	write(fakeProcess(7, 900, "S"))
	assert.Equal(t, Observation{Exited: first}, poll())
	assert.Equal(t, Observation{}, poll(), "the pid file has not been written since the exit")

	require.NoError(t, os.Chtimes(dir+"/job.pid", time.Time{}, time.Now().Add(time.Second)))
	assert.Equal(t, Observation{Instance: Instance{PID: 7, Start: 900}, Generation: 1, Suspended: true}, poll())

	write(fakeProcess(8, 950, "S"))
	write(map[string]string{"job.pid": "8\n"})
	assert.Equal(t, Observation{Instance: Instance{PID: 8, Start: 950}, Generation: 1, Suspended: true}, poll(), "a handover is not an exit")
	write(fakeProcess(8, 950, "Z"))
	assert.EqualValues(t, 8, poll().Exited.PID)
}

func TestPidFileAgeUsesTheCurrentWallClock(t *testing.T) {
	dir := telemetrytest.Tree(t, t.TempDir(), fakeProcess(7, 6000, "S"))
	require.NoError(t, os.Symlink("2", dir+"/proc/self"))
	poll := func(boot, written int64) error {
		telemetrytest.Tree(t, dir, map[string]string{"proc/stat": fmt.Sprintln("btime", boot), "job.pid": "7\n"})
		require.NoError(t, os.Chtimes(dir+"/job.pid", time.Time{}, time.Unix(written, 0)))
		f := Root(dir).NewScanner().Follow(&Selector{PIDFile: dir + "/job.pid"}, false, nil)
		defer f.Close()
		_, err := f.Poll(time.Time{})
		return err
	}
	require.NoError(t, poll(9000, 9060))
	require.NoError(t, poll(5000, 5060), "the clock was set back")
	require.ErrorContains(t, poll(5000, 5030), "may be an unrelated process with the same pid")
}

// This test calls only the check, so that a bug in the check cannot cause a signal.
func TestStopIsRefusedForInitAndOurAncestors(t *testing.T) {
	for pid, want := range map[int]string{1: "is the system's init", os.Getppid(): "is the collector or one of its ancestors"} {
		uids, err := (&process.Process{Pid: int32(pid)}).Uids()
		require.NoError(t, err)
		f := Root("/").NewScanner().Follow(&Selector{PIDFile: "unused", User: User(fmt.Sprint(uids[0]))}, true, nil)
		f.current.PID = int32(pid)
		if os.Getppid() != 1 {
			require.ErrorContains(t, f.checkStopAllowed(), want)
		}
	}
}

func followChild(t *testing.T, script string, attributes *syscall.SysProcAttr) (*exec.Cmd, *Follower, <-chan struct{}) {
	t.Helper()
	dir := t.TempDir()
	child := exec.Command("sh", "-c", script, dir)
	child.SysProcAttr = attributes
	err := child.Start()
	if errors.Is(err, os.ErrPermission) {
		t.Skip("this user cannot create a pid namespace")
	}
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = child.Process.Kill()
		_ = child.Wait()
	})
	exited := make(chan struct{}, 1)
	f := Root("/").NewScanner().Follow(&Selector{Arguments: regexp.MustCompile(regexp.QuoteMeta(dir) + "$"), User: currentUser}, true, func() { exited <- struct{}{} })
	t.Cleanup(f.Close)
	require.Eventually(t, func() bool {
		observation, _ := f.Poll(time.Time{})
		return int(observation.Instance.PID) == child.Process.Pid
	}, time.Minute, time.Millisecond)
	return child, f, exited
}

const loopUntilDirectoryIsRemoved = `while [ -d "$0" ]; do sleep 0.05; done`

func TestStopIsRefusedInAnotherPidNamespace(t *testing.T) {
	_, f, _ := followChild(t, loopUntilDirectoryIsRemoved, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID})
	_, err := f.Stop(t.Context(), 0)
	require.ErrorContains(t, err, "pid namespace")
}

func TestChildStartedAfterTheLastPollIsStopped(t *testing.T) {
	child, f, exited := followChild(t, `trap '(`+loopUntilDirectoryIsRemoved+`) & echo $! >"$0/orphan"; exit' USR1; touch "$0/ready"; `+loopUntilDirectoryIsRemoved,
		&syscall.SysProcAttr{Setsid: true})
	dir := child.Args[3]
	require.Eventually(t, func() bool { _, err := os.Stat(dir + "/ready"); return err == nil }, time.Minute, time.Millisecond)
	require.NoError(t, child.Process.Signal(syscall.SIGUSR1))
	<-exited
	for range 2 {
		observation, err := f.Poll(time.Time{})
		require.NoError(t, err)
		assert.Zero(t, observation.Instance, "the orphan is not a successor")
	}
	stopped, err := f.Stop(t.Context(), time.Minute)
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(stopped), ReadText(dir+"/orphan"))
}

func TestDaemonTakesOverOnlyFromAParentThatSucceeded(t *testing.T) {
	for name, c := range map[string]struct {
		waitStatus, session int
		takesOver           bool
	}{
		"a daemon":                    {session: 11, takesOver: true},
		"a worker that is left over":  {session: 1},
		"the child of a failed start": {session: 11, waitStatus: 1 << 8},
	} {
		root := fakeHost(t, 2)
		writeStat := func(pid int, state string, parent, session, waitStatus int) {
			telemetrytest.Tree(t, string(root), map[string]string{fmt.Sprintf("proc/%d/stat", pid): fmt.Sprintf(
				"%d (job) %s %d 1 %d 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %[1]d%[5]s %d\n", pid, state, parent, session, strings.Repeat(" 0", 29), waitStatus)})
		}
		writeStat(11, "S", 10, c.session, 0)
		f := root.NewScanner().Follow(&Selector{Executable: "worker"}, false, nil)
		defer f.Close()
		_, err := f.Poll(time.Time{})
		require.NoError(t, err)
		writeStat(10, "Z", 1, 1, c.waitStatus)
		writeStat(11, "S", 1, c.session, 0)
		observed, err := f.Poll(time.Time{})
		require.NoError(t, err)
		assert.Equal(t, c.takesOver, observed.Instance.PID == 11, name)
		assert.Equal(t, c.takesOver, observed.Exited.PID == 0, name)
	}
}
