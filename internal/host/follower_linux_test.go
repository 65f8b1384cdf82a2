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

var me = User(fmt.Sprint(os.Getuid()))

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
	f := Root(dir).Follow(&Selector{PIDFile: dir + "/job.pid", Cgroup: "/jobs"}, false, nil)
	defer f.Close()
	look := func() Sighting {
		sighting, err := f.Look(t.Context())
		require.NoError(t, err)
		return sighting
	}

	first := Instance{PID: 7, Start: 100}
	assert.Equal(t, Sighting{Instance: first}, look())
	write(map[string]string{"sys/fs/cgroup/jobs/a/cgroup.events": "populated 1\nfrozen 1\n"})
	assert.True(t, look().Stopped)

	write(fakeProcess(7, 900, "S"))
	assert.Equal(t, Sighting{Exited: first}, look())
	assert.Equal(t, Sighting{}, look(), "the file still names the one that exited")

	require.NoError(t, os.Chtimes(dir+"/job.pid", time.Time{}, time.Now().Add(time.Second)))
	assert.Equal(t, Sighting{Instance: Instance{PID: 7, Start: 900}, Generation: 1, Stopped: true}, look())

	write(fakeProcess(8, 950, "S"))
	write(map[string]string{"job.pid": "8\n"})
	assert.Equal(t, Sighting{Instance: Instance{PID: 8, Start: 950}, Generation: 1, Stopped: true}, look(), "a handover is no exit")
	write(fakeProcess(8, 950, "Z"))
	assert.EqualValues(t, 8, look().Exited.PID)
}

func TestPidFileIsJudgedByTheClockAsItIsNow(t *testing.T) {
	dir := telemetrytest.Tree(t, t.TempDir(), fakeProcess(7, 6000, "S"))
	require.NoError(t, os.Symlink("2", dir+"/proc/self"))
	look := func(boot, written int64) error {
		telemetrytest.Tree(t, dir, map[string]string{"proc/stat": fmt.Sprintln("btime", boot), "job.pid": "7\n"})
		require.NoError(t, os.Chtimes(dir+"/job.pid", time.Time{}, time.Unix(written, 0)))
		f := Root(dir).Follow(&Selector{PIDFile: dir + "/job.pid"}, false, nil)
		defer f.Close()
		_, err := f.Look(t.Context())
		return err
	}
	require.NoError(t, look(9000, 9060))
	require.NoError(t, look(5000, 5060), "the clock was set back")
	require.ErrorContains(t, look(5000, 5030), "may only have the same pid")
}

// This asks the check alone, so that a fault in it could signal nobody.
func TestStopIsRefusedForInitAndOurAncestors(t *testing.T) {
	for pid, want := range map[int]string{1: "is the system's init", os.Getppid(): "is the collector, or what started it"} {
		uids, err := (&process.Process{Pid: int32(pid)}).Uids()
		require.NoError(t, err)
		f := Root("/").Follow(&Selector{PIDFile: "unused", User: User(fmt.Sprint(uids[0]))}, true, nil)
		f.pinned.PID = int32(pid)
		if os.Getppid() != 1 {
			require.ErrorContains(t, f.mayStop(t.Context()), want)
		}
	}
}

func followChild(t *testing.T, script string, attributes *syscall.SysProcAttr) (*exec.Cmd, *Follower, <-chan struct{}) {
	t.Helper()
	dir := t.TempDir()
	child := exec.Command("sh", "-c", script, dir)
	child.SysProcAttr = attributes
	if err := child.Start(); errors.Is(err, os.ErrPermission) {
		t.Skip("this user cannot make a pid namespace")
	} else {
		require.NoError(t, err)
	}
	t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
	exited := make(chan struct{}, 1)
	f := Root("/").Follow(&Selector{Arguments: regexp.MustCompile(regexp.QuoteMeta(dir) + "$"), User: me}, true, func() { exited <- struct{}{} })
	t.Cleanup(f.Close)
	require.Eventually(t, func() bool {
		sighting, _ := f.Look(t.Context())
		return int(sighting.Instance.PID) == child.Process.Pid
	}, time.Minute, time.Millisecond)
	return child, f, exited
}

const whileItsDirectoryLasts = `while [ -d "$0" ]; do sleep 0.05; done`

func TestStopIsRefusedInAnotherPidNamespace(t *testing.T) {
	_, f, _ := followChild(t, whileItsDirectoryLasts, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID})
	_, err := f.Stop(t.Context(), 0)
	require.ErrorContains(t, err, "pid namespace")
}

func TestChildBornAfterTheLastLookIsStillStopped(t *testing.T) {
	child, f, exited := followChild(t, `trap '(`+whileItsDirectoryLasts+`) & echo $! >"$0/orphan"; exit' USR1; touch "$0/ready"; `+whileItsDirectoryLasts,
		&syscall.SysProcAttr{Setsid: true})
	dir := child.Args[3]
	require.Eventually(t, func() bool { _, err := os.Stat(dir + "/ready"); return err == nil }, time.Minute, time.Millisecond)
	require.NoError(t, child.Process.Signal(syscall.SIGUSR1))
	<-exited
	for range 2 {
		sighting, err := f.Look(t.Context())
		require.NoError(t, err)
		assert.Zero(t, sighting.Instance, "the orphan is no successor")
	}
	stopped, err := f.Stop(t.Context(), time.Minute)
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(stopped), ReadText(dir+"/orphan"))
}
