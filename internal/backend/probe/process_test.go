//go:build unix

package probe

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	Serve("echo", func(parent *Parent[string, string]) {
		for request := range parent.Requests {
			if words, ok := strings.CutPrefix(request, "die: "); ok {
				fmt.Fprint(os.Stderr, words)
				os.Exit(3)
			}
			parent.Send(new(request + " " + os.Getenv("PROBE_TEST")))
		}
	})
	goleak.VerifyTestMain(m)
}

func echo(t *testing.T) (Probe[string, string], error) {
	t.Helper()
	self, err := Self()
	require.NoError(t, err)
	p, err := Start[string, string](Command{Path: self, Name: "echo", Group: "echo", MaxStuck: 2})
	if err == nil {
		t.Cleanup(func() {
			p.Kill()
			require.Eventually(t, func() bool { return stuckProbes.count("echo") == 0 }, time.Minute, time.Millisecond)
		})
	}
	return p, err
}

func TestProbeInheritsTheEnvironmentAndSurvivesAGroupSignal(t *testing.T) {
	t.Setenv("PROBE_TEST", "inherited")
	p, err := echo(t)
	require.NoError(t, err)
	for range 3 {
		p.Send(new("hello"))
		assert.Equal(t, new("hello inherited"), p.Receive())
		require.NoError(t, p.(*process[string, string]).cmd.Process.Signal(syscall.SIGTERM))
	}
}

func TestExitNamesTheLimitThatEndedTheProbe(t *testing.T) {
	for words, want := range map[string]error{
		"runtime/cgo: pthread_create failed: Resource temporarily unavailable\nSIGABRT: abort": syscall.EAGAIN,
		"runtime: failed to create new OS thread (have 5 already; errno=11)":                   syscall.EAGAIN,
		"error while loading shared libraries: libc.so.6: Too many open files":                 syscall.EMFILE,
		"fatal error: runtime: out of memory":                                                  syscall.ENOMEM,
		"SIGSEGV: segmentation violation":                                                      nil,
	} {
		p, err := echo(t)
		require.NoError(t, err)
		p.Send(new("die: " + words))
		assert.Nil(t, p.Receive())
		assert.Equal(t, want, p.Exit().Limit, words)
	}
}

func TestSuspendedIsTrueWhileASignalHasStoppedTheProbe(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux reports this")
	}
	p, err := echo(t)
	require.NoError(t, err)
	assert.False(t, p.Suspended())
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
		require.NoError(t, p.(*process[string, string]).cmd.Process.Signal(signal))
		require.Eventually(t, func() bool { return p.Suspended() == (signal == syscall.SIGSTOP) }, time.Minute, time.Millisecond)
	}
}

func TestExitDescribesHowTheProbeEnded(t *testing.T) {
	p, err := echo(t)
	require.NoError(t, err)
	p.Send(new("die: last\n\x1b[31mwords"))
	assert.Nil(t, p.Receive())
	assert.Equal(t, Exit{Detail: "exit status 3: last [31mwords"}, p.Exit())
}

func TestUnkillableProbesAreBounded(t *testing.T) {
	// No test can trap a process in a driver, so these two are only counted as stuck.
	stuck := make(chan struct{})
	for range 2 {
		stuckProbes.countUntil("echo", stuck)
	}
	_, err := echo(t)
	require.EqualError(t, err, "2 earlier probes are stuck in the driver and cannot be killed")

	close(stuck)
	require.Eventually(t, func() bool {
		_, err := echo(t)
		return err == nil
	}, time.Minute, time.Millisecond)
}

func TestOneLibrarysStuckProbesDoNotBlockAnotherLibrary(t *testing.T) {
	stuck := make(chan struct{})
	defer close(stuck)
	for range 2 {
		stuckProbes.countUntil("other", stuck)
	}
	_, err := echo(t)
	require.NoError(t, err)
	assert.ErrorContains(t, WaitForKilled(), "stuck in the driver")
}

func TestStartReportsAMissingExecutable(t *testing.T) {
	_, err := Start[string, string](Command{Path: "/no/such/file", MaxStuck: 1})
	require.ErrorIs(t, err, os.ErrNotExist)
}
