package host

import (
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// forEachExit starts processes that end in different ways. exit ends one, and returns when it is a zombie.
func forEachExit(t *testing.T, test func(child *exec.Cmd, instance Instance, exit func()) ExitStatus) {
	t.Helper()
	for script, want := range map[string]ExitStatus{
		"exit 0":        {Known: true},
		"exit 3":        {Known: true, Code: 3},
		"kill -KILL $$": {Known: true, Signaled: true, Code: 137},
	} {
		child := exec.Command("sh", "-c", "read line; "+script)
		stdin, err := child.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		t.Cleanup(func() {
			_ = stdin.Close()
			_ = child.Wait()
		})
		instance, err := localRoot.Instance(int32(child.Process.Pid))
		require.NoError(t, err)
		assert.Equal(t, want, test(child, instance, func() {
			require.NoError(t, stdin.Close())
			require.NoError(t, unix.Waitid(unix.P_PID, child.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil))
		}), script)
	}
}

func TestExitStatusOfAZombie(t *testing.T) {
	forEachExit(t, func(_ *exec.Cmd, instance Instance, exit func()) ExitStatus {
		exit()
		observed, err := localRoot.FollowInstance(instance, func() {}).Poll(time.Time{})
		require.NoError(t, err)
		return observed.ExitStatus
	})
}

func TestExitStatusFromAPidfdAfterTheProcessIsReaped(t *testing.T) {
	if !pidfdHasExitStatus() {
		t.Skip("this needs Linux 6.15")
	}
	forEachExit(t, func(child *exec.Cmd, instance Instance, exit func()) ExitStatus {
		pidfd, err := unix.PidfdOpen(child.Process.Pid, 0)
		require.NoError(t, err)
		watch := &exitWatch{root: localRoot, instance: instance, pidfd: pidfd, cancel: func() {}}
		defer watch.close()
		exit()
		_ = child.Wait()
		status, _ := watch.readStatus()
		return status
	})
}

func TestExitStatusFromProcessEvents(t *testing.T) {
	forEachExit(t, func(child *exec.Cmd, instance Instance, exit func()) ExitStatus {
		events := listenForExit(instance.PID)
		if events == nil || !localRoot.InHostPIDNamespace() {
			t.Skip("the kernel's process events are not available")
		}
		watch := &exitWatch{root: localRoot, instance: instance, events: events}
		defer watch.close()
		require.Error(t, exec.Command("sh", "-c", "exit 9").Run(), "another process's exit comes first")
		exit()
		_ = child.Wait()
		var status ExitStatus
		assert.Eventually(t, func() bool {
			status, _ = watch.readStatus()
			return status.Known
		}, 30*time.Second, time.Millisecond)
		return status
	})
}
