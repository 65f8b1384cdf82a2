//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// fourRanks is a script that starts four ranks, and stops rank 2. Its output never matches "^step" again.
const fourRanks = `for r in 0 1 2 3; do RANK=$r sleep 600 & echo $! >$D/rank$r; done
	until grep -qa RANK=2 /proc/$(cat $D/rank2)/environ; do sleep 0.01; done; kill -STOP $(cat $D/rank2)
	echo $$ >$D/pid; echo 'step $(touch $D/evaluated)'; while [ -d $D ]; do echo a warning; sleep 0.1; done`

func (s *testHost) expectRank2(event telemetrytest.Event) {
	s.tb.Helper()
	assert.Equal(s.tb, "2", event.Attributes["device_health.suspect.rank"])
	assert.Equal(s.tb, s.lines("rank2")[0], event.Attributes["device_health.suspect.pid"])
	assert.Equal(s.tb, "stopped", event.Attributes["device_health.suspect.reason"])
	assert.Contains(s.tb, event.Attributes["device_health.evidence"], "a warning")
}

func TestRunGivesTheEvidenceToItsCommandAndTheCollectorBeforeTheStop(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.watch("")
	command := s.cli("run", "--id=job", "--stall-timeout", stall.String(), "--progress-match=^step", "--on-stall=stop",
		"--on-stall-command", `cat >$D/evidence; kill -0 $DEVICEHEALTH_SUSPECT_PID && echo alive $DEVICEHEALTH_SUSPECT_RANK`, "sh", "-c", fourRanks)
	command.Env = append(command.Env, "SLURM_JOB_ID=42")
	p := run(t, command)
	assert.Equal(t, 124, p.exitStatus())
	assert.Regexp(t, `(?s)stalled.*Suspect: rank 2 \(pid \d+\) is stopped.*alive 2.*Stopping`, p.output())
	assert.Contains(t, strings.Join(s.lines("evidence"), " "), `"rank":2,"reason":"stopped"`)
	assert.NoFileExists(t, s.path("evaluated"))
	event := s.AwaitEvents("watchdog.fault", 1)[0]
	s.expectRank2(event)
	assert.Equal(t, "42", cmp.Or(event.Attributes["slurm.job.id"], event.Resource["slurm.job.id"]))
}

func TestStallOfATargetHasEvidenceAndExplainShowsIt(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	job := exec.Command("sh", "-c", fourRanks)
	job.Env = append(os.Environ(), "D="+s.dir)
	run(t, job)
	s.awaitLines("pid", 1)
	s.watch(fmt.Sprintf("{id: trainer, process: {pid_file: DIR/pid}, progress: {file: DIR/pid}, stall_timeout: %v, startup_grace: 0s}", stall))
	s.expectRank2(s.AwaitEvents("watchdog.fault", 1)[0])

	const named = `^Suspect: rank 2 \(pid \d+\) is stopped`
	s.expectCLI("explain trainer", 0, named)
	s.expectCLI("explain --pid "+s.lines("rank0")[0], 0, named)
	s.expectCLI("explain --local --pid "+s.lines("pid")[0], 0, named)
	s.expectCLI("explain --job 7", 1, "no such job")
	s.expectCLI("explain none", 1, "no such target.*use --pid")
	s.expectCLI("explain --pid 1 trainer", 2, "give exactly one")
	s.expectCLI("explain -", 1, "no complete report")

	report, err := s.cli("explain", "trainer", "--json").Output()
	require.NoError(t, err)
	merge := s.cli("explain", "-")
	merge.Stdin = bytes.NewReader(report)
	merged, err := merge.Output()
	require.NoError(t, err)
	assert.Contains(t, string(merged), ") on node-1 is stopped")
}

func TestRunStopsTheSilentTasksOfSrunOnlyWhenTheStepHangs(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	var tasks []*program
	for task := range 3 {
		script := `echo starting; exec sleep 600`
		if task == 0 {
			script = printUntilEnd
		}
		command := s.job(2*stall, "--on-stall stop", script)
		command.Env = append(command.Env, "XDG_CACHE_HOME="+s.dir, fmt.Sprint("SLURM_JOB_ID=", os.Getpid()), "SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=3", fmt.Sprint("SLURM_PROCID=", task))
		tasks = append(tasks, run(t, command))
	}
	time.Sleep(4 * stall)
	for _, task := range tasks {
		assert.NotContains(t, task.output(), "stalled")
	}
	require.NoError(t, os.WriteFile(s.path("hang"), nil, 0o600))
	var printed string
	for _, task := range tasks {
		assert.Equal(t, 124, task.exitStatus())
		printed += task.output()
	}
	assert.Equal(t, 1, strings.Count(printed, "WAITS IN"), "one task explains the stall")
}
