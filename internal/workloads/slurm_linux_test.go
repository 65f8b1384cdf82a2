package workloads

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// slurmHost is a host with slurmd and no cgroup plugin.
type slurmHost struct {
	testing.TB
	*Resolver
}

func newSlurmHost(tb testing.TB) slurmHost {
	h := slurmHost{tb, NewResolver(DefaultConfig(), host.Root(telemetrytest.HostRunning(tb, nil)))}
	h.start(1, 0, 0, "init")
	h.start(2, 0, 0, "kthreadd")
	h.start(5, 1, 0, "slurmd")
	return h
}

func (h slurmHost) write(pid int, name, content string) {
	telemetrytest.Tree(h, h.root.Path("proc", strconv.Itoa(pid)), map[string]string{name: content})
}

func (h slurmHost) start(pid, parent, uid int, name string, variables ...string) {
	h.write(pid, "stat", fmt.Sprintf("%d (%s) S %d 1 1 0 -1 0 0 0 0 0 5 5 0 0 20 0 1 0 500%s\n", pid, name, parent, strings.Repeat(" 0", 30)))
	h.write(pid, "status", fmt.Sprintf("Uid:\t%d\t0\t0\t0\n", uid))
	h.write(pid, "comm", name+"\n")
	h.write(pid, "environ", strings.Join(variables, "\x00"))
}

// step starts a slurmstepd, and a task of user 1000 that has the next pid.
func (h slurmHost) step(pid int, title string, variables ...string) {
	h.start(pid, 1, 0, "slurmstepd")
	h.write(pid, "cmdline", "slurmstepd: ["+title+"]\x00\x00")
	h.start(pid+1, pid, 1000, "train", variables...)
}

func nvidiaGPUs(count int) (gpus []health.Observation) {
	for i := range count {
		gpus = append(gpus, health.Observation{Identity: device.Identity{ID: fmt.Sprint("GPU-", i), Index: i}})
	}
	return gpus
}

// holders returns the ids of the jobs on each GPU.
func (h slurmHost) holders(gpus []health.Observation) []string {
	h.Describe(gpus)
	ids := make([]string, len(gpus))
	for i := range gpus {
		for _, job := range gpus[i].SlurmJobs {
			ids[i] += job.ID
		}
	}
	return ids
}

func TestASlurmJobHoldsItsGPUsUntilItsLastStepEnds(t *testing.T) {
	h := newSlurmHost(t)
	assert.Equal(t, []string{"", "", "", ""}, h.holders(nvidiaGPUs(4)))

	h.step(10, "41.extern")
	h.start(11, 10, 0, "sleep")
	h.step(20, "41.batch", "SLURM_JOB_GPUS=0,2", "SLURM_STEP_GPUS=1", "CUDA_VISIBLE_DEVICES=0,1")
	require.NoError(t, os.Symlink("/usr/sbin/slurmstepd-wlm", h.root.Path("proc/20/exe")))
	h.step(30, "42.0", "SLURM_JOB_GPUS=1", "SLURM_STEP_GPUS=3")
	gpus := nvidiaGPUs(4)
	assert.Equal(t, []string{"41", "", "41", "42"}, h.holders(gpus))
	job := gpus[0].SlurmJobs[0]
	assert.Equal(t, device.SlurmJob{ID: "41", UID: 1000, Started: job.Started, StepPIDs: []int{10, 20}}, job)
	assert.Contains(t, h.root.SlurmJobs(), job)

	h.write(31, "environ", "SLURM_STEP_GPUS=1")
	require.NoError(t, os.RemoveAll(h.root.Path("proc/20")))
	assert.Equal(t, []string{"41", "", "41", "42"}, h.holders(nvidiaGPUs(4)))
	require.NoError(t, os.RemoveAll(h.root.Path("proc/10")))
	assert.Equal(t, []string{"", "", "", "42"}, h.holders(nvidiaGPUs(4)))
}

func TestAUserCannotPassAsAnotherJob(t *testing.T) {
	h := newSlurmHost(t)
	h.step(10, "41.batch", "SLURM_JOB_GPUS=0")
	h.start(12, 11, 1000, "python")
	h.step(20, "42.batch", "SLURM_JOB_ID=41", "SLURM_JOB_GPUS=0,1")
	h.step(30, "41.0", "SLURM_JOB_ID=41", "SLURM_STEP_GPUS=2")
	h.start(30, 1, 1001, "slurmstepd")
	h.write(31, "cgroup", "0::/user.slice/user-1001.slice/user@1001.service/slurmstepd.scope/job_41\n")

	gpus := nvidiaGPUs(3)
	for i, pid := range []int{12, 21, 31} {
		gpus[i].Processes = []device.Process{{PID: pid}}
	}
	assert.Equal(t, []string{"41", "42", ""}, h.holders(gpus))
	for i, want := range []string{"41", "42", ""} {
		assert.Equal(t, want, gpus[i].Processes[0].SlurmJobID)
	}
}

func TestAnAllocationHasTheIDInTheJobsCgroup(t *testing.T) {
	h := newSlurmHost(t)
	h.step(10, "41.batch", "SLURM_JOB_GPUS=0")
	h.write(10, "cgroup", "0::/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_batch/slurm\n")
	assert.Equal(t, []string{"s5K1KKYAYG5D00"}, h.holders(nvidiaGPUs(1)))
}

func TestWithMIGOnlyIDsAreMatched(t *testing.T) {
	h := newSlurmHost(t)
	h.step(10, "41.batch", "SLURM_JOB_GPUS=0", "CUDA_VISIBLE_DEVICES=MIG-a")
	h.step(20, "42.batch", "SLURM_JOB_GPUS=1", "CUDA_VISIBLE_DEVICES=0")
	gpus := append(nvidiaGPUs(2), health.Observation{Identity: device.Identity{ID: "MIG-a", Index: -1}})
	gpus[0].MIG = true
	assert.Equal(t, []string{"", "", "41"}, h.holders(gpus))
}

func TestSlurmCountsExcludedCardsButNotAnIntegratedOne(t *testing.T) {
	h := newSlurmHost(t)
	h.step(10, "41.batch", "SLURM_JOB_GPUS=1")
	var cards []health.Observation
	for _, address := range []string{"0000:00:01.0", "0000:03:00.0", "0000:04:00.0", "0000:05:00.0"} {
		require.NoError(t, os.MkdirAll(h.root.Path("sys/bus/pci/drivers/amdgpu", address), 0o750))
		cards = append(cards, health.Observation{Identity: device.Identity{ID: address, PCIAddress: address, Backend: device.BackendDRM, Driver: "amdgpu 6.8"}})
	}
	cards[0].Integrated = true
	assert.Equal(t, []string{"", "41", ""}, h.holders(slices.Delete(cards, 1, 2)))
}

func TestABlockedTaskHidesNoOtherUsersJob(t *testing.T) {
	h := newSlurmHost(t)
	h.step(10, "41.batch")
	h.start(11, 10, 1002, "train")
	h.step(20, "42.batch", "SLURM_JOB_GPUS=1")
	environ := h.root.Path("proc/11/environ")
	require.NoError(t, os.Remove(environ))
	require.NoError(t, syscall.Mkfifo(environ, 0o600))
	eventually := func(want ...string) {
		require.Eventually(t, func() bool { return slices.Equal(want, h.holders(nvidiaGPUs(2))) }, telemetrytest.Timeout, time.Millisecond)
	}
	eventually("", "42")

	require.NoError(t, os.WriteFile(environ, nil, 0o600))
	require.NoError(t, os.Remove(environ))
	h.write(11, "environ", "SLURM_JOB_GPUS=0")
	eventually("41", "42")
}

// BenchmarkSlurmAllocations measures one collection on a node with slurmd.
func BenchmarkSlurmAllocations(b *testing.B) {
	for _, jobs := range []int{0, 8, 80} {
		b.Run(fmt.Sprint(jobs, "Jobs"), func(b *testing.B) {
			h := newSlurmHost(b)
			children := "5"
			for i := range jobs {
				pid := 10 + 2*i
				h.step(pid, fmt.Sprint(i, ".batch"), fmt.Sprint("SLURM_JOB_GPUS=", i%8))
				h.write(pid, "task/1/children", strconv.Itoa(pid+1))
				children += fmt.Sprint(" ", pid)
			}
			h.write(1, "task/1/children", children)
			telemetrytest.Tree(b, h.root.Path("proc"), map[string]string{"thread-self/children": ""})
			gpus := nvidiaGPUs(8)
			for b.Loop() {
				h.Describe(gpus)
			}
		})
	}
}
