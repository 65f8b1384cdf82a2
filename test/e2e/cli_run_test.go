//go:build linux

package e2e

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// shortStall is the stall timeout of jobs that are silent on purpose.
	shortStall = 300 * time.Millisecond
	// printUntilEnd is a script that prints steps, except while the file "hang" exists.
	// It exits when the file "end" exists or the directory is removed.
	printUntilEnd = `echo $$ >$D/pid; while [ -d $D ] && [ ! -e $D/end ]; do [ -e $D/hang ] || echo step; sleep 0.05; done`
)

// job returns a `devicehealth run` command for a shell script. In the script, $D is the test host's directory.
func (s *testHost) job(timeout time.Duration, flags, script string) *exec.Cmd {
	// If the tests run in the background or under nohup, these signals are ignored, and the job would inherit that.
	for _, inherited := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(inherited) {
			signal.Notify(make(chan os.Signal, 1), inherited)
		}
	}
	return s.cli(slices.Concat([]string{"run", "--id=job", "--stall-timeout", timeout.String()}, strings.Fields(s.expand(flags)), []string{"--", "sh", "-c", script})...)
}

func (p *program) exitStatus() int {
	<-p.exited
	return shellStatus(p.ProcessState)
}

// shellStatus is the exit status as a shell gives it.
func shellStatus(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

func (p *program) awaitOutput(text string) {
	p.tb.Helper()
	eventually(p.tb, func() bool { return strings.Contains(p.output(), text) })
}

func (s *testHost) awaitLines(name string, count int) {
	s.tb.Helper()
	eventually(s.tb, func() bool { return len(s.lines(name)) >= count })
}

func TestRunPassesDataAndExitStatusThrough(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.watch("")
	data := make([]byte, 3<<20)
	_, _ = rand.Read(data)
	var stdout, stderr bytes.Buffer
	command := s.job(time.Hour, "", `cat; printf "%s" "$PYTHONUNBUFFERED" >&2; exit 7`)
	command.Env = slices.DeleteFunc(command.Env, func(v string) bool { return strings.HasPrefix(v, "PYTHONUNBUFFERED=") })
	command.Stdin = bytes.NewReader(data)
	command.Stdout = &stdout
	command.Stderr = &stderr
	require.EqualError(t, command.Run(), "exit status 7")
	assert.True(t, bytes.Equal(data, stdout.Bytes()))
	assert.Equal(t, "1", stderr.String())

	command = s.job(time.Hour, "", `for i in 1 2 3; do echo out; echo "err$PYTHONUNBUFFERED" >&2; done; kill -KILL $$`)
	command.Env = append(command.Env, "PYTHONUNBUFFERED=")
	both, err := command.CombinedOutput()
	require.EqualError(t, err, "signal: killed")
	assert.Equal(t, strings.Repeat("out\nerr\n", 3), string(both), "one destination keeps the order")

	s.expectCLI("run --stall-timeout 1h echo --id -n", 0, "^--id -n\n$")
	s.expectCLI("run --stall-timeout 1h no-such-program", 127, "Cannot run no-such-program: executable file not found")
	s.expectCLI("run --stall-timeout 1h DIR/worker.sh", 126, "permission denied")
}

func TestRunExplainsABadFirstLineOfAScript(t *testing.T) {
	// Not parallel: a fork of another test could hold a script open for writing, and then the script cannot be executed.
	s := newTestHost(t)
	require.NoError(t, os.WriteFile(s.expand("DIR/crlf"), []byte("#!/bin/sh\r\ntrue\r\n"), 0o700))
	require.NoError(t, os.WriteFile(s.expand("DIR/bare"), []byte("true\n"), 0o700))
	s.expectCLI("run --stall-timeout 1h DIR/crlf", 127, "its interpreter does not")
	s.expectCLI("run --stall-timeout 1h DIR/bare", 126, "needs a first line")
	s.expectCLI("run --stall-timeout 1h DIR/none", 127, "no such file or directory\n")
}

func TestRunFailsIfOutputIsLost(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer full.Close()
	for script, want := range map[string]string{"echo result": "exit status 125", "echo result; exit 7": "exit status 7"} {
		var stderr bytes.Buffer
		command := s.job(time.Hour, "", script)
		command.Stdout = full
		command.Stderr = &stderr
		require.EqualError(t, command.Run(), want)
		assert.Contains(t, stderr.String(), "no space left on device")
	}
}

// hasGroupSignalDetector reports whether the tool has started the cat process that detects signals to its process group.
func hasGroupSignalDetector(tool int) bool {
	children, _ := (&process.Process{Pid: int32(tool)}).Children()
	return slices.ContainsFunc(children, func(child *process.Process) bool {
		line, _ := child.Cmdline()
		return line == "cat"
	})
}

func TestRunPassesEachSignalOnce(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	command := s.job(time.Hour, "", `for s in INT USR1; do trap "echo $s >>$D/signals" $s; done
		read line; echo "$line" >$D/typed; while [ -d $D ]; do read _; done`)
	screen, err := pty.Start(command)
	require.NoError(t, err)
	defer screen.Close()
	_, err = screen.WriteString("hello\n")
	require.NoError(t, err)
	s.awaitLines("typed", 1)
	assert.Equal(t, []string{"hello"}, s.lines("typed"))

	// The job handles the first SIGINT while the tool is suspended, so a wrongly forwarded second one cannot merge with it.
	pid := command.Process.Pid
	var want []string
	for _, send := range []func(){
		func() { _, _ = screen.WriteString("\x03") },
		func() { _ = syscall.Kill(-pid, syscall.SIGINT) },
	} {
		eventually(t, func() bool { return hasGroupSignalDetector(pid) })
		require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
		send()
		s.awaitLines("signals", len(want)+1)
		require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
		require.NoError(t, syscall.Kill(pid, syscall.SIGUSR1))
		s.awaitLines("signals", len(want)+2)
		require.NoError(t, syscall.Kill(pid, syscall.SIGINT))
		want = append(want, "INT", "USR1", "INT")
		s.awaitLines("signals", len(want))
	}
	require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
	require.EqualError(t, command.Wait(), "signal: terminated")
	assert.Equal(t, want, s.lines("signals"))
}

func TestRunAndItsCommandEndTogether(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	noisy := run(t, s.job(time.Hour, "", `(while [ -d $D ]; do echo noise >&2; sleep 0.01; done) & (while [ -d $D ]; do sleep 0.1; done) & echo last`))
	assert.Zero(t, noisy.exitStatus())
	assert.Contains(t, noisy.output(), "last\n")

	s.touch("hang")
	p := run(t, s.job(time.Hour, "", printUntilEnd))
	s.awaitLines("pid", 1)
	p.end(syscall.SIGKILL)
	eventually(t, func() bool { return processExited(s.pid()) })
}

func TestRunOnlyReportsByDefault(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.touch("hang")
	p := run(t, s.job(shortStall, "", printUntilEnd))
	p.awaitOutput("Target job stalled: no progress for")
	s.remove("hang")
	p.awaitOutput("Target job recovered")
	s.touch("end")
	assert.Zero(t, p.exitStatus())
}

func TestRunStopsItsOwnTreeAndNothingElse(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	const ignoresSIGTERM = `trap '' TERM; echo $$ >>$D/children; while [ -d $D ]; do sleep 0.1; done`
	job := s.job(stall, "--on-stall stop --stop-timeout 100ms", `setsid sh -c "$S" & (setsid sh -c "$S" &); trap 'echo asked >$D/term' TERM; wait`)
	// The bystander shares the tool's process group.
	command := exec.Command("sh", append([]string{"-c", `sleep 600 & echo $! >$D/pid; "$@"; echo "status $?"; wait`, "sh"}, job.Args...)...)
	command.Env = slices.Concat(job.Env, []string{"S=" + ignoresSIGTERM})
	run(t, command).awaitOutput("status 124")
	assert.Equal(t, []string{"asked"}, s.lines("term"))
	require.Len(t, s.numbers("children"), 2)
	for _, pid := range s.numbers("children") {
		assert.True(t, processExited(pid))
	}
	assert.False(t, processExited(s.pid()))
}

func TestRunDoesNotStopChildrenInheritedFromAShell(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	job := s.job(shortStall, "--on-stall stop", "sleep 600")
	command := exec.Command("sh", append([]string{"-c", `while [ -d $D ]; do sleep 0.1; done & echo $! >$D/pid; exec "$@"`, "sh"}, job.Args...)...)
	command.Env = job.Env
	assert.Equal(t, 124, run(t, command).exitStatus())
	assert.False(t, processExited(s.pid()))
}

func TestRunRestartsAtMostMaxRestartsTimes(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	p := run(t, s.job(shortStall, "--on-stall restart --max-restarts 2", `echo banner; exec sleep 600`))
	assert.Equal(t, 124, p.exitStatus())
	assert.Regexp(t, "(?s)restart 1 of 2.*restart 2 of 2.*after 2 restarts", p.output())
	assert.Equal(t, 2, strings.Count(p.output(), "Restarting the command"))

	p = run(t, s.job(stall, "--on-stall restart", `[ -e $D/ran ] && exit 9; touch $D/ran; exec sleep 600`))
	assert.Equal(t, 9, p.exitStatus(), "a command that exits by itself is never restarted")
}

func TestRunDoesNotRestartAfterATerminationSignal(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	p := run(t, s.job(stall, "--on-stall restart", `trap 'echo >>$D/term asked' TERM; trap 'exit 0' HUP; while [ -d $D ]; do sleep 0.05; done 2>&-`))
	s.awaitLines("term", 1)
	p.end(syscall.SIGHUP)
	assert.Equal(t, 129, p.exitStatus())
	assert.NotContains(t, p.output(), "Restarting the command")
}

func TestRunTakesProgressFromAFile(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	p := run(t, s.job(stall, "--on-stall stop --progress-file DIR/log --progress-match ^step", `while [ -d $D ]; do echo noise; sleep 0.1; done & sh $D/worker.sh`))
	s.awaitLines("log", 1)
	time.Sleep(2 * stall)
	assert.NotContains(t, p.output(), "stalled")
	s.touch("hang")
	assert.Equal(t, 124, p.exitStatus())
}

func TestRunReportsNoStallWhenTheCommandIsNotAtFault(t *testing.T) {
	t.Parallel()
	const (
		timeout = stall / 2
		wait    = 3 * stall / 2
	)
	for name, recipient := range map[string]func(s *testHost, tool int) int{
		"the command is suspended":       func(s *testHost, _ int) int { return s.pid() },
		"the process group is suspended": func(_ *testHost, tool int) int { return -tool },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			p := run(t, s.job(timeout, "--on-stall stop", `sh -c '`+printUntilEnd+`'; true`))
			p.awaitOutput("step")
			require.NoError(t, syscall.Kill(recipient(s, p.Process.Pid), syscall.SIGSTOP))
			time.Sleep(wait)
			require.NoError(t, syscall.Kill(recipient(s, p.Process.Pid), syscall.SIGCONT))
			s.touch("end")
			assert.Zero(t, p.exitStatus())
		})
	}
	for name, c := range map[string]struct {
		flags, script string
		closes        bool
		size, status  int
	}{
		"the startup grace is running":     {flags: "--startup-grace 1h", script: "echo; sleep 2", size: 1},
		"the file cannot be read":          {flags: "--progress-file DIR/none", script: "sleep 2"},
		"the reader is blocked":            {script: "head -c 3000000 /dev/zero", size: 3000000},
		"the reader is blocked, with file": {flags: "--progress-file DIR/worker.sh", script: "head -c 3000000 /dev/zero", size: 3000000},
		"the reader is blocked at the end": {script: "head -c 70000 /dev/zero; sleep 0.1; head -c 30000 /dev/zero", size: 100000},
		"the reader has closed the pipe":   {script: "trap '' PIPE; echo; sleep 2", closes: true},
		"the command gets the broken pipe": {script: "exec yes", closes: true, status: 141},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := newTestHost(t).job(timeout, "--on-stall stop "+c.flags, c.script)
			pipe, err := command.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, command.Start())
			if c.closes {
				require.NoError(t, pipe.Close())
			} else {
				time.Sleep(wait)
			}
			output, _ := io.ReadAll(pipe)
			_ = command.Wait()
			assert.Equal(t, []int{c.size, c.status}, []int{len(output), shellStatus(command.ProcessState)})
		})
	}
}

func TestRunReportsToACollectorThatStartsLateAndRestarts(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	p := run(t, s.job(stall, "--on-stall restart", "rm -f $D/hang; "+printUntilEnd))
	p.awaitOutput("Cannot report to a collector")
	first := s.watch("")
	s.awaitState("job", watchdog.StateActive)
	first.end(syscall.SIGKILL)
	s.watch("")
	s.awaitState("job", watchdog.StateActive)
	eventually(t, func() bool {
		host, _ := s.api.Health(t.Context())
		return slices.ContainsFunc(host.Devices, func(d device.Snapshot) bool { return d.PID == p.Process.Pid })
	})

	require.NoError(t, s.api.Trip(t.Context(), "job", ""))
	s.touch("hang")
	p.awaitOutput("tripped at the collector")
	s.expect("breaker open", "fault stall")
	require.NoError(t, s.api.Reset(t.Context(), "job"))
	s.expect("breaker open", "fault stall", "breaker closed", "restart stall", "recovery stall")
	s.touch("end")
	assert.Zero(t, p.exitStatus())
	s.expect("breaker open", "fault stall", "breaker closed", "restart stall", "recovery stall", "finished")
}

func TestRunDoesNotWaitForACollectorThatHangs(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	listener, err := net.Listen("unix", s.path("api.sock"))
	require.NoError(t, err)
	defer listener.Close()
	// If the tool waited for a request, the request would time out and the tool would print a warning.
	s.expectCLI("run --stall-timeout 100ms --on-stall stop sleep 600", 124, `^[^\n]*stalled[^\n]*\n[^\n]*Stopping the command.\n$`)
}
