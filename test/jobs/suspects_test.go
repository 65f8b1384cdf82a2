//go:build jobs

package jobs

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// lineOf returns the location in train.py at which a rank with a fault is stuck.
func lineOf(t *testing.T, fault string) string {
	before, _, found := strings.Cut(host.ReadText(trainScript), "# "+fault)
	require.True(t, found)
	return fmt.Sprint("train.py:", strings.Count(before, "\n")+1)
}

func explain(t *testing.T, command *exec.Cmd) (evidence client.Evidence, text string) {
	t.Helper()
	text = succeed(t, command)
	require.NoError(t, json.Unmarshal([]byte(text), &evidence))
	return evidence, text
}

func (j *job) explainAs(u user) *exec.Cmd {
	return u.command("devicehealth", "explain", "--job", j.id, "--json")
}

// assertSuspect checks that one rank and no other is the suspect, and returns it.
func assertSuspect(t *testing.T, command *exec.Cmd, rank int) client.Suspect {
	t.Helper()
	evidence, text := explain(t, command)
	if !assert.Len(t, evidence.Suspects, 1, text) {
		return client.Suspect{}
	}
	assert.Equal(t, &rank, evidence.Suspects[0].Rank, text)
	return evidence.Suspects[0]
}

func assertRanks(t *testing.T, evidence client.Evidence, pids []int) {
	t.Helper()
	ranks := make([]int, len(pids))
	for _, p := range evidence.Processes {
		if p.IsRank {
			require.NotNil(t, p.Rank)
			assert.Zero(t, ranks[*p.Rank], "two processes are rank %d", *p.Rank)
			ranks[*p.Rank] = int(p.PID)
		}
	}
	assert.Equal(t, pids, ranks)
}

var launchers = map[string]string{"torchrun": underTorchrun, "srun": underSrun}

func TestTheRankThatHangsIsTheOnlySuspect(t *testing.T) {
	for launcher, script := range launchers {
		t.Run(launcher, func(t *testing.T) {
			n := newNode(t)
			j := submit(t, alice, 4, script)
			pids := n.attach(j, working)
			evidence, text := explain(t, j.explainAs(root))
			assertRanks(t, evidence, pids)
			assert.Empty(t, evidence.Suspects, text)

			for _, fault := range []string{"sleeping", "deadlocked", "spinning", "stopped"} {
				for rank, pid := range pids {
					t.Run(fmt.Sprint(fault, rank), func(t *testing.T) {
						n.hang(j, rank, fault)
						defer j.resume(pid)
						suspect := assertSuspect(t, j.explainAs(root), rank)
						assert.Equal(t, int32(pid), suspect.PID)
						assert.Contains(t, suspect.Location, lineOf(t, fault))
					})
				}
			}

			j.inject("all", "sleeping")
			n.setLoad(idle, j.gpus()...)
			evidence, text = explain(t, j.explainAs(root))
			assert.Empty(t, evidence.Suspects, text)
		})
	}
}

func TestAKilledRankIsTheOnlySuspect(t *testing.T) {
	for launcher, script := range launchers {
		for rank := range 4 {
			t.Run(fmt.Sprint(launcher, rank), func(t *testing.T) {
				n := newNode(t)
				n.startCollector(root, "{py_spy: py-spy}")
				j := submit(t, alice, 4, script)
				pids := n.attach(j, working)
				n.awaitState(j, client.JobWorking)
				n.hang(j, rank, "killed")

				stall := n.awaitEvent("job.stall")
				assert.Equal(t, strconv.Itoa(rank), stall.Attributes["device_health.suspect.rank"], stall.Attributes["device_health.evidence"])
				suspect := assertSuspect(t, j.explainAs(alice), rank)
				assert.Equal(t, client.SuspectDead, suspect.Reason)
				assert.Equal(t, int32(pids[rank]), suspect.PID)
			})
		}
	}
}

func TestWithoutStacksTheRestOfTheEvidenceComes(t *testing.T) {
	n := newNode(t)
	j := submit(t, alice, 4, underTorchrun)
	pids := n.attach(j, working)
	n.hang(j, 3, "sleeping")

	withoutPySpy := j.explainAs(root)
	withoutPySpy.Env = append(os.Environ(), "PATH=/usr/bin")
	// Without CAP_SYS_PTRACE, even root may not read the memory of another user's process.
	withoutTheRight := root.command("setpriv", append([]string{"--bounding-set=-sys_ptrace"}, j.explainAs(root).Args...)...)

	evidence, text := explain(t, withoutPySpy)
	assertRanks(t, evidence, pids)
	assert.Empty(t, evidence.Groups)
	assert.Contains(t, fmt.Sprint(evidence.Missing), "py-spy")
	assert.Contains(t, fmt.Sprint(evidence.Output), "step")
	require.Len(t, evidence.Suspects, 1, text)
	assert.Equal(t, int32(pids[3]), evidence.Suspects[0].PID)

	evidence, text = explain(t, withoutTheRight)
	assert.Empty(t, evidence.Groups)
	assert.NotEmpty(t, evidence.Missing)
	for _, pid := range pids {
		assert.Contains(t, text, fmt.Sprintf(`"pid":%d,`, pid))
	}
	for _, suspect := range evidence.Suspects {
		assert.Equal(t, int32(pids[3]), suspect.PID)
	}
}

func TestReportsAreMergedThroughSrun(t *testing.T) {
	n := newNode(t)
	j := submit(t, alice, 4, underSrun)
	n.attach(j, working)
	n.hang(j, 1, "deadlocked")
	merge := alice.command("sh", "-c", "srun --jobid $0 --overlap --ntasks-per-node 1 devicehealth explain --job $0 --json | devicehealth explain --json -", j.id)
	assert.Equal(t, "gpu01", assertSuspect(t, merge, 1).Host)
}
