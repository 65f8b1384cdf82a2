package host

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestOnlyAWholeJobIsSuspended(t *testing.T) {
	type member struct {
		state         string
		parent, group int
	}
	// The members have the pids 10, 11 and so on.
	for name, c := range map[string]struct {
		members      []member
		frozen, want bool
	}{
		"no process":                      {},
		"nothing is stopped":              {members: []member{{"S", 1, 10}, {"R", 10, 10}}},
		"one of two ranks":                {members: []member{{"S", 1, 10}, {"T", 10, 10}, {"S", 10, 10}}},
		"a rank with a helper":            {members: []member{{"S", 1, 10}, {"T", 10, 10}, {"S", 11, 10}, {"S", 10, 10}}},
		"a launcher, but not its ranks":   {members: []member{{"T", 1, 10}, {"S", 10, 11}, {"S", 10, 12}}},
		"every process":                   {members: []member{{"T", 1, 10}, {"T", 10, 11}, {"T", 10, 12}}, want: true},
		"every rank":                      {members: []member{{"S", 1, 10}, {"T", 10, 11}, {"T", 10, 12}}, want: true},
		"the only worker, under a shell":  {members: []member{{"S", 1, 10}, {"T", 10, 10}}, want: true},
		"the only worker, with a helper":  {members: []member{{"t", 1, 10}, {"S", 10, 10}}, want: true},
		"the cgroup of the job is frozen": {members: []member{{"S", 1, 10}, {"S", 10, 11}}, frozen: true, want: true},
	} {
		files := map[string]string{}
		tree := processTree{}
		for i, m := range c.members {
			pid := 10 + i
			files[fmt.Sprintf("proc/%d/stat", pid)] = fmt.Sprintf("%d (job) %s %d %d 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5%s\n", pid, m.state, m.parent, m.group, strings.Repeat(" 0", 30))
			files[fmt.Sprintf("proc/%d/cgroup", pid)] = "0::/job\n"
			tree.add(Instance{PID: int32(pid), Start: 5})
		}
		if c.frozen {
			files["sys/fs/cgroup/job/cgroup.events"] = "frozen 1\n"
		}
		assert.Equal(t, c.want, tree.suspended(Root(telemetrytest.Tree(t, t.TempDir(), files))), name)
	}
}

// startJob starts a script that leads a session, and returns its directory ($0) once it has created the file "ready" there.
func startJob(t *testing.T, script string) (dir string, job *exec.Cmd, stop func(pid int32, timeout time.Duration)) {
	t.Helper()
	dir = t.TempDir()
	job = exec.Command("sh", "-c", script, dir)
	job.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, job.Start())
	t.Cleanup(func() {
		_ = job.Process.Kill()
		_ = job.Wait()
	})
	require.Eventually(t, func() bool { _, err := os.Stat(dir + "/ready"); return err == nil }, time.Minute, time.Millisecond)
	return dir, job, func(pid int32, timeout time.Duration) {
		top, err := localRoot.Instance(pid)
		require.NoError(t, err)
		tree := processTree{top: {}}
		refresh := func() { tree.refresh(localRoot, localRoot.Scan) }
		refresh()
		_, err = tree.stop(t.Context(), localRoot, timeout, refresh)
		require.NoError(t, err)
	}
}

const waitForSignal = `; : >"$0/ready"; while [ -d "$0" ]; do sleep 0.05; done`

func TestProcessThatStartsDuringAStopHasTheRestOfTheTimeout(t *testing.T) {
	const save = `(sleep 0.3 && touch "$0/saved")`
	for name, handler := range map[string]string{"the job waits for it": save + "; exit", "the job exits first": save + " & exit"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, job, stop := startJob(t, `trap '`+handler+`' TERM`+waitForSignal)
			stop(int32(job.Process.Pid), time.Minute)
			assert.FileExists(t, dir+"/saved")
		})
	}
}

// The job's process group has lost its leader, as it does when a restart script exits.
func TestStopWaitsForAnOrphanInTheJobsOwnGroup(t *testing.T) {
	dir, leader, stop := startJob(t, `(trap '(sleep 0.3 && touch "$0/saved") & exit' TERM`+waitForSignal+`) & wait`)
	worker := localRoot.childLister(localRoot.Scan)(int32(leader.Process.Pid))[0]
	require.NoError(t, leader.Process.Kill())
	require.Error(t, leader.Wait())
	stop(worker, time.Minute)
	assert.FileExists(t, dir+"/saved")
}

func TestStopSparesABystanderInTheSameGroup(t *testing.T) {
	_, leader, stop := startJob(t, `sleep 60 & echo $! >"$0/pid"`+waitForSignal)
	pid, err := strconv.Atoi(ReadText(leader.Args[3], "pid"))
	require.NoError(t, err)
	stop(int32(pid), 0)
	_, err = localRoot.Instance(int32(leader.Process.Pid))
	assert.NoError(t, err)
}

func TestProcessThatStartsDuringAStopIsKilledAtTheTimeout(t *testing.T) {
	dir, job, stop := startJob(t, `trap '' TERM; : >"$0/ready"; while [ -d "$0" ]; do setsid sleep 60 & echo $! >>"$0/pids"; sleep 0.01; done`)
	stop(int32(job.Process.Pid), 200*time.Millisecond)
	for word := range strings.FieldsSeq(ReadText(dir, "pids")) {
		pid, err := strconv.Atoi(word)
		require.NoError(t, err)
		_, err = localRoot.Instance(int32(pid))
		assert.ErrorIs(t, err, errGone)
	}
}

func TestStoppedProcessHandlesItsSIGTERM(t *testing.T) {
	dir, job, stop := startJob(t, `trap ': >"$0/saved"; exit' TERM`+waitForSignal)
	require.NoError(t, job.Process.Signal(syscall.SIGSTOP))
	require.Eventually(t, func() bool {
		info, _ := localRoot.info(int32(job.Process.Pid))
		return info.stopped
	}, time.Minute, time.Millisecond)
	stop(int32(job.Process.Pid), 20*time.Second)
	assert.FileExists(t, dir+"/saved")
}
