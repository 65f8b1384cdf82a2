//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// launcher is a script that starts three silent ranks in sessions of their own, as torchrun does. The last is an orphan.
const launcher = `rank='echo $$ >>$D/ranks; while [ -d $D ]; do sleep 0.1; done'
	setsid sh -c "$rank" & setsid sh -c "$rank" & (setsid sh -c "$rank" &); echo $$ >$D/pid; wait`

// inBash returns a command that runs a bash script, in which "$@" is the job.
func inBash(script string, job *exec.Cmd) *exec.Cmd {
	command := exec.Command("bash", append([]string{"-c", script, "bash"}, job.Args...)...)
	command.Env = job.Env
	return command
}

func TestRunLeavesNoRankAfterASIGKILL(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		victim func(s *testHost, tool int) int
	}{
		"to the tool":                 {launcher, func(_ *testHost, tool int) int { return tool }},
		"to the process group":        {launcher, func(_ *testHost, tool int) int { return -tool }},
		"to the launcher":             {launcher, func(s *testHost, _ int) int { return s.pid() }},
		"to a launcher under a shell": {`sh $D/launcher.sh; exit $?`, func(s *testHost, _ int) int { return s.pid() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			require.NoError(t, os.WriteFile(s.path("launcher.sh"), []byte(launcher), 0o600))
			p := run(t, s.job(time.Hour, "", c.script))
			s.awaitLines("ranks", 3)
			s.awaitLines("pid", 1)
			require.NoError(t, syscall.Kill(c.victim(s, p.Process.Pid), syscall.SIGKILL))
			for _, rank := range s.numbers("ranks") {
				eventually(t, func() bool { return processExited(rank) })
			}
		})
	}
}

func TestRunLeavesABackgroundProcessItsLifeAndItsOutput(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	p := run(t, s.job(time.Hour, "", `(while [ -d $D ] && [ ! -e $D/end ]; do sleep 0.05; done; echo late) & exit 3`))
	assert.Equal(t, 3, p.exitStatus())
	s.touch("end")
	p.awaitOutput("late")
}

func TestRunSeesAStallIfOneRankIsStopped(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	const rank = `trap 'echo >$D/saved; exit' TERM; kill -STOP $$`
	command := s.job(stall, "--on-stall stop", `sh -c "$RANK" & sleep 600 & wait`)
	command.Env = append(command.Env, "RANK="+rank)
	assert.Equal(t, 124, run(t, command).exitStatus())
	assert.FileExists(t, s.path("saved"))
}

func TestRunTakesNoMessageOfItsOwnForProgress(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ flags, shell string }{
		"in the file":    {"", `"$@" >$D/log 2>&1`},
		"through tee":    {"", `"$@" 2>&1 | tee $D/log`},
		"with a pattern": {`--progress-match \d`, `"$@" >$D/log 2>&1`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			run(t, inBash(c.shell, s.job(shortStall, "--progress-file DIR/log "+c.flags, "sleep 600")))
			logged := func() string { return strings.Join(s.lines("log"), "\n") }
			eventually(t, func() bool { return strings.Contains(logged(), "stalled") })
			time.Sleep(4 * shortStall)
			assert.NotContains(t, logged(), "recovered")
		})
	}
}

func TestCtrlCEndsAShellLoopOverRun(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	p := run(t, inBash(`for i in 1 2; do "$@"; done`, s.job(time.Hour, "", `[ -e $D/pid ] && exit; echo $$ >$D/pid; exec sleep 600`)))
	s.awaitLines("pid", 1)
	require.NoError(t, syscall.Kill(-p.Process.Pid, syscall.SIGINT))
	<-p.exited
	assert.Equal(t, "signal: interrupt", p.ProcessState.String())
}

func TestRunPassesOnIgnoredSignalsAndOtherDescriptors(t *testing.T) {
	t.Parallel()
	const (
		caller = `trap '' USR1 TERM QUIT PIPE; exec "$@" 3</dev/null 4</dev/null 9</dev/null`
		script = `grep SigIgn /proc/$$/status; ls /proc/$$/fd`
	)
	job := newTestHost(t).job(time.Hour, "", script)
	bare, err := inBash(caller, exec.Command("sh", "-c", script)).Output()
	require.NoError(t, err)
	wrapped, err := inBash(caller, job).Output()
	require.NoError(t, err)
	assert.Equal(t, string(bare), string(wrapped))
}

// savesWhenStopped is a script that hangs, and prints for several of the tool's polls after SIGTERM.
const savesWhenStopped = `trap 'for i in 1 2 3 4 5 6 7 8; do echo saving; sleep 0.1; done; exit 1' TERM; sleep 600 & wait`

func TestRunReportsAStallWithItsRestartsAsOneIncident(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.watch("")
	p := run(t, s.job(stall, "--on-stall restart", `echo x >>$D/starts; if [ $(wc -l <$D/starts) -le 2 ]; then `+savesWhenStopped+`; fi; `+printUntilEnd))
	s.expect("fault stall", "restart stall", "restart stall", "recovery stall")
	events := slices.DeleteFunc(s.Events(""), func(e telemetrytest.Event) bool { return !strings.HasPrefix(e.Name, "watchdog.") })
	assert.Subset(t, events[3].Attributes, map[string]string{
		"device_health.restart.attempts": "2", "device_health.incident.id": events[0].Attributes["device_health.incident.id"],
	})
	stats := s.stats("job")
	assert.Equal(t, []uint64{1, 2}, []uint64{stats.Faults, stats.Restarts})
	assert.Regexp(t, "recovered after .* and 2 restarts", p.output())
	assert.Equal(t, 1, strings.Count(p.output(), "stalled"))
}

func TestRunReportsNoRecoveryOfAJobThatItStops(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.watch("")
	p := run(t, s.job(stall, "--on-stall stop", savesWhenStopped))
	assert.Equal(t, 124, p.exitStatus())
	eventually(t, func() bool { return s.stats("job").Ended })
	s.expect("fault stall")
	assert.Equal(t, watchdog.FaultStall, s.stats("job").Fault.Kind)
}

func TestJobThatFailsOrVanishesHasEnded(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(s *testHost, p *program){
		"it exits with 1":    func(s *testHost, _ *program) { s.touch("end") },
		"a signal ends it":   func(s *testHost, _ *program) { s.signal(syscall.SIGKILL) },
		"the tool is killed": func(_ *testHost, p *program) { p.end(syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			s.watch("")
			s.touch("hang")
			p := run(t, s.job(stall, "", printUntilEnd+"; exit 1"))
			s.awaitState("job", watchdog.StateFaulted)
			assert.False(t, s.stats("job").Ended)
			end(s, p)
			eventually(t, func() bool { return s.stats("job").Ended })
		})
	}
}
