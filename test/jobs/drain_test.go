//go:build jobs

package jobs

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const xid79 = "^devicehealth: GPU 1 Xid 79 "

// loseGPU makes GPU 1 fall off the bus. It returns a function that repairs it.
func (c *cluster) loseGPU() (repair func()) {
	lines := []string{"1 * !15", "1 GetHandleByIndex ok", "1 GetUUID GPU-simulated-1", "1 GetPciInfo 0:1b:0"}
	c.shell("echo '3,7,1000,-;NVRM: Xid (PCI:0000:1b:00): 79, GPU has fallen off the bus.' >>" + c.dir + "/dev/kmsg")
	c.add(lines...)
	return func() { c.remove(lines[0]) }
}

func (j *job) show(format string) string {
	return strings.TrimSpace(succeed(j.t, root.command("squeue", "--noheader", "--array", "--states", "all", "--jobs", j.id, "--format", format)))
}

// awaitRequeue waits until the job is pending again and its prolog and epilog have ended.
func (j *job) awaitRequeue() {
	eventually(j.t, "the job is requeued", func() bool { return j.restarts() == "1" && j.show("%T") == "PENDING" })
	assert.NotEqual(j.t, "0", j.show("%Q"), "a held job has the priority 0")
	assert.Empty(j.t, j.read("gpus"), "the job has run")
}

func TestAFaultKeepsAJobOffAndRequeuesIt(t *testing.T) {
	faults := []struct {
		name, reason string
		// collector is whether one runs. inject returns a function that repairs the fault.
		collector bool
		inject    func(*cluster) func()
	}{
		{"Xid 79", xid79, true, (*cluster).loseGPU},
		{"Xid 79 with no collector", xid79, false, (*cluster).loseGPU},
		{"a missing GPU", "^devicehealth: GPU missing: 2 expected, 1 found$", true, restartWith("- GetCount 1")},
		{"a driver mismatch", "^devicehealth: GPU driver failed: .*different versions", true, restartWith("- Init !18")},
		{"a driver that is not loaded", "^devicehealth: GPU driver failed: .*not loaded", false, func(c *cluster) func() {
			c.ports.AddPCIDevice(0, "0000:1a:00.0", "0x10de", "0x030200")
			c.add("- Init !9")
			return func() { c.remove("- Init !9") }
		}},
		{"a dead port", "^devicehealth: port mlx5_0:1 Port down", true, func(c *cluster) func() {
			c.ports.SetDown(0)
			return func() { c.ports.SetActive(0) }
		}},
	}
	for _, flags := range []string{"", "PrologFlags=Alloc"} {
		for _, fault := range faults {
			t.Run(strings.TrimSpace(fault.name+" "+flags), func(t *testing.T) {
				c := newCluster(t, hooksBeforeAndAfterJobs+flags)
				c.startCollector()
				c.awaitCheck(fit)
				if !fault.collector {
					c.stopCollector()
				}
				repair := fault.inject(c)
				if fault.collector {
					eventually(t, "the fault shows", func() bool { return strings.HasPrefix(c.healthCheck("--dry-run"), "unfit:") })
				}
				require.Empty(t, c.reason(), "a dry run changes nothing")

				j := enqueue(t, alice, 1, "true")
				j.awaitRequeue()
				assert.Regexp(t, fault.reason, c.reason())

				if !fault.collector {
					c.startCollector()
					c.awaitCheck(unfit)
				}
				repair()
				c.awaitCheck(fit)
				eventually(t, "the node is resumed", func() bool { return strings.Contains(c.healthCheck(""), "resumed gpu01") })
				// Slurm makes a requeued job wait for two minutes.
				c.shell("scontrol update JobId=" + j.id + " StartTime=now")
				j.awaitStart()
			})
		}
	}
}

// restartWith injects a fault that is there before the collector starts, as after a reboot.
func restartWith(line string) func(*cluster) func() {
	return func(c *cluster) func() {
		restart := func(change func(...string)) {
			c.stopCollector()
			change(line)
			c.startCollector()
		}
		restart(c.add)
		return func() { restart(c.remove) }
	}
}

func TestAnInteractiveJobIsKeptOff(t *testing.T) {
	for _, flags := range []string{"", "PrologFlags=Alloc"} {
		t.Run("with "+flags, func(t *testing.T) {
			c := newCluster(t, hooksBeforeAndAfterJobs+flags)
			c.loseGPU()
			output, err := alice.command("timeout", "80", "srun", "--gres=gpu:1", "echo", "it has run").CombinedOutput()
			require.Error(t, err)
			assert.NotContains(t, string(output), "it has run")
			assert.Regexp(t, xid79, c.reason())
		})
	}
}

func TestTheRunningTasksOfAnArrayAreLeftAlone(t *testing.T) {
	c := newCluster(t, hooksBeforeAndAfterJobs)
	j := enqueue(t, alice, 1, "sleep 600", "--array=1-2%1")
	j.awaitStart()
	c.loseGPU()
	c.shell("scontrol update JobId=" + j.id + " ArrayTaskThrottle=2")
	show := func(task string) string { return c.shell("scontrol --oneliner show job " + j.id + "_" + task) }
	eventually(t, "the last task is requeued", func() bool { return strings.Contains(show("2"), " Restarts=1 ") })
	assert.Regexp(t, " JobState=RUNNING .* Restarts=0 ", show("1"))
}

func TestSlurmCanRunTheProgramItself(t *testing.T) {
	const program = nodeDir + "/bin/devicehealth"
	c := newCluster(t, "")
	c.startCollector()
	c.awaitCheck(fit)
	require.NoError(t, startSlurm(2, fmt.Sprintf("Prolog=%[1]s\nEpilog=%[1]s\nHealthCheckProgram=%[1]s\nHealthCheckInterval=1", program)))
	running := submit(t, alice, 1, "sleep 600")
	repair := c.loseGPU()
	c.awaitReason(xid79)
	repair()
	c.awaitReason("^$")
	assert.Equal(t, "RUNNING", running.show("%T"))
}

func TestTheEpilogDrainsWithTheDiagnosis(t *testing.T) {
	c := newCluster(t, hooksBeforeAndAfterJobs)
	j := submit(t, alice, 1, "sleep 600")
	c.loseGPU()
	j.cancel()
	assert.Regexp(t, xid79, c.reason())
}

func TestWhatAnAdministratorSetsIsKept(t *testing.T) {
	c := newCluster(t, "RebootProgram=/bin/true")
	c.startCollector()
	c.awaitCheck(fit)
	// The job keeps Slurm from acting on the request for a reboot.
	submit(t, alice, 1, "sleep 600", "--no-requeue")
	show := func() string {
		return c.shell(`scontrol show node gpu01 | grep -Eo '\b(State=\S+|Reason=.*)' | sed 's/+NOT_RESPONDING//'`)
	}
	for _, commands := range []struct{ set, shown, undo string }{
		{"update NodeName=gpu01 State=DRAIN Reason='new fans'", "new fans", "update NodeName=gpu01 State=RESUME"},
		{"reboot gpu01", "REBOOT_REQUESTED", "cancel_reboot gpu01"},
		{"create reservation Reservation=r Nodes=gpu01 Users=root Flags=MAINT,IGNORE_JOBS StartTime=now Duration=60", "MAINTENANCE", "delete Reservation=r"},
		{"update NodeName=gpu01 State=DOWN Reason='devicehealth: set down by hand'", "DOWN", "update NodeName=gpu01 State=RESUME"},
	} {
		c.shell("scontrol update NodeName=gpu01 State=DRAIN Reason='devicehealth: GPU 0 Overheating'; scontrol " + commands.set)
		eventually(t, "the node shows "+commands.shown, func() bool { return strings.Contains(show(), commands.shown) })
		before := show()
		c.healthCheck("")
		assert.Equal(t, before, show(), commands.set)
		repair := c.loseGPU()
		c.awaitCheck(unfit)
		c.healthCheck("")
		assert.Equal(t, before, show(), commands.set)
		repair()
		c.shell("devicehealth clear 1; scontrol " + commands.undo)
		c.awaitCheck(fit)
	}
}

func TestAStartingOrPausedCollectorDrainsAndResumesNothing(t *testing.T) {
	c := newCluster(t, hooksBeforeAndAfterJobs)
	expectNoChange := func() {
		submit(t, alice, 1, "true").cancel()
		c.healthCheck("")
		assert.Empty(t, c.reason())
		c.shell("scontrol update NodeName=gpu01 State=DRAIN Reason='devicehealth: GPU driver failed: earlier'")
		c.healthCheck("")
		assert.NotEmpty(t, c.reason())
		c.shell("scontrol update NodeName=gpu01 State=RESUME")
	}
	c.add("- Init !hang")
	c.startCollector()
	c.awaitCheck("has not finished starting")
	expectNoChange()

	c.remove("- Init !hang")
	c.awaitCheck(fit)
	c.shell("devicehealth pause")
	// This is what a direct read would find while the driver is upgraded.
	c.add("- Init !18")
	expectNoChange()
}

func TestALatchedFaultIsNotResumedWhileTheCollectorIsStopped(t *testing.T) {
	c := newCluster(t, "")
	syslog := c.syslog()
	c.startCollector()
	c.awaitCheck(fit)
	c.add("1 Xid 95")
	c.awaitCheck(unfit)
	// A run by hand must find the node's name itself.
	c.shell("env -i ./health-check")
	c.stopCollector()
	c.remove("1 Xid 95")
	assert.Regexp(t, "^fit: .*\ngpu01 stays drained", c.healthCheck(""))
	assert.Regexp(t, "^devicehealth: GPU 1 Xid 95 ", c.reason())
	eventually(t, "the system log has both lines", func() bool { return strings.Contains(syslog(), "stays drained") })
	assert.Contains(t, syslog(), "slurm health-check: drained gpu01: devicehealth: GPU 1 Xid 95")
}

func TestAHealthCheckEndsBeforeSlurmKillsIt(t *testing.T) {
	c := newCluster(t, "")
	c.add("- Init !hang")
	listener, err := net.Listen("unix", c.dir+"/silent.sock")
	require.NoError(t, err)
	defer listener.Close()
	require.NoError(t, os.WriteFile(c.dir+"/scontrol", []byte("#!/bin/sh\nexec /bin/sleep 100\n"), 0o755))
	output := c.shell(fmt.Sprintf("timeout 60 env -i PATH=%[1]s SLURMD_NODENAME=gpu01 ./health-check --socket %[1]s/silent.sock || echo status $?", c.dir))
	assert.Regexp(t, "(?s)scontrol show node did not end.*status 1$", output)
}
