package command

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const privilegedVariable = "TEST_HAS_COLLECTORS_PRIVILEGES"

// rerunWithPrivileges runs the test again in a process with an ambient capability. It reports whether the caller is that process.
func rerunWithPrivileges(t *testing.T) bool {
	t.Helper()
	if os.Getenv(privilegedVariable) != "" {
		return true
	}
	if os.Getuid() != 0 {
		t.Skip("only root can give a process privileges")
	}
	test := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	test.Env = append(os.Environ(), privilegedVariable+"=1")
	test.SysProcAttr = &syscall.SysProcAttr{AmbientCaps: []uintptr{unix.CAP_KILL}}
	output, err := test.CombinedOutput()
	require.NoError(t, err, "%s", output)
	if bytes.Contains(output, []byte("--- SKIP")) {
		t.Skipf("%s", output)
	}
	return false
}

func TestOnlyARunnerThatKeepsCapabilitiesPassesThemOn(t *testing.T) {
	if !rerunWithPrivileges(t) {
		return
	}
	// As in the systemd unit. The setting belongs to the thread that starts the command.
	runtime.LockOSThread()
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	for keep, want := range map[bool]string{false: "^$", true: "(?s)CapInh.*CapPrm.*CapEff.*CapAmb"} {
		r := Runner{KeepsCapabilities: keep}
		result, _ := r.Run(t.Context(), Line{"grep", "-E", `^Cap(Inh|Prm|Eff|Amb):.*[1-9a-f]`, "/proc/self/status"}, time.Minute)
		r.Close()
		assert.Regexp(t, want, result.Output)
	}
}

func TestCommandIsNotProtectedFromTheOOMKiller(t *testing.T) {
	if !rerunWithPrivileges(t) {
		return
	}
	if err := os.WriteFile("/proc/self/oom_score_adj", []byte("-900"), 0); err != nil {
		t.Skip("lowering the OOM score needs CAP_SYS_RESOURCE")
	}
	var r Runner
	defer r.Close()
	result, err := r.Run(t.Context(), Line{"cat", "/proc/self/oom_score_adj"}, time.Minute)
	require.NoError(t, err)
	assert.Equal(t, "0", result.Output)
}

func TestCommandHasTheKernelsTimerSlack(t *testing.T) {
	// The thread is not unlocked, so it ends with the test.
	runtime.LockOSThread()
	host.SetTimerSlack(host.CoarseTimerSlack)
	var r Runner
	defer r.Close()
	result, err := r.Run(t.Context(), Line{"cat", "/proc/self/timerslack_ns"}, time.Minute)
	require.NoError(t, err)
	assert.Equal(t, "50000", result.Output)
}
