//go:build jobs

package jobs

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

const quietScript = "python " + nodeDir + "/testdata/quiet.py "

// startMixedJobs starts a job with four ranks, and healthy jobs of every kind. It returns the state that each of those should have.
func (n *node) startMixedJobs() (training *job, healthy map[*job]client.JobState) {
	training = submit(n.t, alice, 4, underTorchrun)
	healthy = map[*job]client.JobState{submit(n.t, bob, 1, "sleep 3600"): client.JobIdle}
	for _, c := range []struct {
		script string
		load   load
		state  client.JobState
	}{
		{underSrun, working, client.JobWorking},
		// A notebook, or an inference server at night.
		{quietScript + "wait", idle, client.JobIdle},
		{quietScript + "compute", idle, client.JobIdle},
		// The GPUs of a job that writes a checkpoint can wait in a barrier.
		{quietScript + "checkpoint", spinning, client.JobWorking},
	} {
		j := submit(n.t, bob, 1, c.script)
		n.attach(j, c.load)
		healthy[j] = c.state
	}
	n.attach(training, working)
	n.awaitState(training, client.JobWorking)
	return training, healthy
}

func TestWithNoConfigurationOnlyTheHungJobIsStalled(t *testing.T) {
	n := newNode(t)
	n.startCollector(root, "{}")
	hung, healthy := n.startMixedJobs()
	n.hang(hung, 2, "sleeping")

	assert.Equal(t, "alice", n.awaitState(hung, client.JobStalled).User)
	for j, state := range healthy {
		reported := n.awaitState(j, state)
		assert.Equal(t, "bob", reported.User)
		assert.Equal(t, []string{"GPU-simulated-" + j.gpus()[0]}, reported.GPUs)
	}
	stall := n.awaitEvent("job.stall")
	assert.Equal(t, hung.id, stall.Attributes["slurm.job.id"])
	assert.Equal(t, "2", stall.Attributes["device_health.suspect.rank"], stall.Attributes["device_health.evidence"])
	assert.Regexp(t, hung.id+`.*alice.*stalled`, succeed(t, bob.command("devicehealth", "status")))

	pid, err := strconv.Atoi(stall.Attributes["device_health.suspect.pid"])
	require.NoError(t, err)
	hung.resume(pid)
	n.setLoad(working, hung.gpus()...)
	assert.Equal(t, hung.id, n.awaitEvent("job.recovery").Attributes["slurm.job.id"])
	assert.Len(t, n.events("job.stall"), 1)
	assert.Empty(t, n.events("watchdog.fault"))
}

func TestTheTemplateRequeuesOnlyTheHungJob(t *testing.T) {
	n := newNode(t)
	n.startCollector(root, `{py_spy: py-spy, jobs: {match: '^step \d+', stall_timeout: 10s, restart: {command: [devicehealth, slurm, requeue]}}}`)
	hung, healthy := n.startMixedJobs()
	n.hang(hung, 1, "deadlocked")

	eventually(t, "the hung job is requeued", func() bool { return hung.restarts() == "1" })
	fault := n.awaitEvent("watchdog.fault")
	assert.Equal(t, "1", fault.Attributes["device_health.suspect.rank"])
	assert.Contains(t, fault.Attributes["device_health.evidence"], lineOf(t, "deadlocked"))
	for j, state := range healthy {
		n.awaitState(j, state)
		assert.Equal(t, "0", j.restarts())
	}
	assert.Len(t, n.events("watchdog.fault"), 1)
}

func TestAnUnprivilegedCollectorNeedsTwoCapabilitiesToSeeUnopenedGPUs(t *testing.T) {
	holder := submit(t, alice, 2, "sleep 3600")
	t.Run("with them", func(t *testing.T) {
		n := newNode(t)
		n.startCollector(bob, "{}", unix.CAP_SYS_PTRACE, unix.CAP_DAC_READ_SEARCH)
		assert.Len(t, n.awaitState(holder, client.JobIdle).GPUs, 2)
		assert.Empty(t, n.health().Problems)
	})
	t.Run("without them", func(t *testing.T) {
		n := newNode(t)
		n.startCollector(bob, "{}")
		eventually(t, "there is a problem", func() bool { return len(n.health().Problems) > 0 })
		doctor, _ := alice.command("devicehealth", "doctor").CombinedOutput() // Its status reports the problem too.
		assert.Contains(t, string(doctor), "CAP_SYS_PTRACE")
		assert.Empty(t, n.health().Jobs)
	})
}

func TestAJobCannotPassAsAnother(t *testing.T) {
	n := newNode(t)
	n.startCollector(root, "{}")
	victim := submit(t, alice, 1, quietScript+"wait")
	n.attach(victim, working)
	impostor := submit(t, bob, 1, fmt.Sprintf(`
		cp /bin/bash slurmstepd
		export SLURM_JOB_ID=%[1]s SLURM_JOB_GPUS=%[2]s
		exec -a 'slurmstepd: [%[1]s.0]' ./slurmstepd -c '%[3]swait; exit'`, victim.id, victim.read("gpus"), quietScript))
	n.attach(impostor, spinning)

	assert.Equal(t, []string{"GPU-simulated-" + impostor.gpus()[0]}, n.awaitState(impostor, client.JobStalled).GPUs)
	assert.Equal(t, "alice", n.awaitState(victim, client.JobWorking).User)
	assert.Len(t, n.health().Jobs, 2)
}
