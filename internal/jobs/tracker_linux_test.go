package jobs

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/jobtest"
)

const (
	interval   = time.Minute
	stallAfter = 5 * time.Minute
	podUID     = "0f0e0d0c-0b0a-0908-0706-050403020100"
	container  = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
	podCgroup  = "/kubepods/pod" + podUID + "/" + container
	chatter    = `[rank7]:[W624 12:52:07.296197118 ProcessGroupNCCL.cpp:1659] [PG ID 0] the store does not answer`
)

type process = jobtest.Process

type fixture struct {
	*jobtest.Host
	*Tracker
	events []*event.Event
}

func withHost(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Host: jobtest.New(t, 4)}
		f.Tracker = NewTracker(Settings{
			Root: f.Root, Snapshots: f.Snapshots, MaxGap: 3 * interval, StallAfter: stallAfter, Problems: problem.NewList(zap.NewNop()),
			Record:    func(e *event.Event) { f.events = append(f.events, e) },
			Explainer: &evidence.Explainer{Root: f.Root, Devices: func(context.Context) []device.Snapshot { return nil }},
		})
		defer f.Close()
		test(t, f)
	})
}

// collect runs collections, and calls each before every one of them.
func (f *fixture) collect(count int, each ...func(int)) {
	for i := range count {
		for _, change := range each {
			change(i + 1)
		}
		f.Collect()
		f.Jobs()
		time.Sleep(interval)
		synctest.Wait()
	}
}

// summary has the id, the state and the GPUs of each job.
func (f *fixture) summary() (lines []string) {
	for _, job := range f.Jobs() {
		lines = append(lines, fmt.Sprint(job.ID, " ", job.State, " ", strings.Join(job.GPUs, ",")))
	}
	return lines
}

// hang starts Slurm job 42, whose rank 11 waits for rank 10.
func (f *fixture) hang() {
	f.Run(0, jobtest.Idle, rank(10))
	f.Run(1, jobtest.Spinning, rank(11))
	f.Print(10, "step 1")
}

func rank(pid int) process { return process{PID: pid, Cgroup: jobtest.Slurm(42)} }

func TestOnlyTheHungJobStallsAndItRecovers(t *testing.T) {
	withHost(t, func(t *testing.T, f *fixture) {
		f.hang()
		f.Run(2, jobtest.Working, process{PID: 20, Cgroup: "/docker/" + container})
		f.Run(3, jobtest.Idle, process{PID: 30})
		warn := func(int) { f.Print(10, chatter) }
		f.collect(5, warn)
		require.Empty(t, f.events)
		f.collect(6, warn)
		assert.Equal(t, []string{"42 stalled GPU-0,GPU-1", container + " working GPU-2", "process-30 idle GPU-3"}, f.summary())
		assert.Zero(t, f.Jobs()[0].IdleTime)
		assert.Equal(t, client.Duration(10*interval), f.Jobs()[2].IdleTime)
		require.Len(t, f.events, 1)
		assert.Contains(t, f.events[0].Sentence(), "Slurm job 42 of user ")
		assert.NotNil(t, f.events[0].Evidence)

		f.GPUs[0].Readings = jobtest.Working
		f.collect(2)
		require.Len(t, f.events, 2)
		assert.Equal(t, client.JobWorking, f.events[1].Job.State)
		assert.Equal(t, f.events[0].Job.Incident, f.events[1].Job.Incident)
	})
}

func TestASpinningGPUIsNoStallWhileSomethingAdvancesOrIsUnknown(t *testing.T) {
	spinningWith := func(sensor device.Sensor, value int) device.Readings {
		return append(jobtest.Spinning, device.Reading{Sensor: sensor, Value: float64(value)})
	}
	withoutRights := func(f *fixture, p process) {
		f.Put(p)
		require.NoError(t, os.Remove(f.Root.Path("proc", fmt.Sprint(p.PID), "io")))
	}
	const cgroup = "/system.slice/slurmstepd.scope/job_42/step_0/user/task_0"
	for name, c := range map[string]struct {
		each func(f *fixture, i int)
		want client.JobState
	}{
		"output":              {func(f *fixture, i int) { f.Print(10, fmt.Sprint("step ", i)) }, client.JobWorking},
		"checkpoint":          {func(f *fixture, i int) { f.Put(process{PID: 10, Cgroup: cgroup, Written: i << 26}) }, client.JobWorking},
		"checkpoint in child": {func(f *fixture, i int) { f.Put(process{PID: 12, Parent: 10, Cgroup: cgroup, Written: i << 26}) }, client.JobWorking},
		"hidden checkpoint":   {func(f *fixture, i int) { withoutRights(f, process{PID: 10, Cgroup: cgroup, SystemTicks: 600 * i}) }, client.JobWorking},
		"loading data":        {func(f *fixture, i int) { f.Put(process{PID: 10, Cgroup: cgroup, ResidentPages: i << 16}) }, client.JobWorking},
		"NVLink traffic":      {func(f *fixture, i int) { f.GPUs[1].Readings = spinningWith(device.NVLinkReceive, i<<30) }, client.JobWorking},
		"memory activity":     {func(f *fixture, _ int) { f.GPUs[1].Readings = spinningWith(device.DRAMActivity, 1) }, client.JobWorking},
		"another GPU works":   {func(f *fixture, _ int) { f.GPUs[0].Readings = jobtest.Working }, client.JobWorking},
		"CPU-bound phase":     {func(f *fixture, _ int) { f.GPUs[1].Readings = jobtest.Idle }, client.JobIdle},
		"one GPU unreadable":  {func(f *fixture, _ int) { f.GPUs[0] = device.Snapshot{Identity: f.GPUs[0].Identity} }, client.JobUnknown},
		"no GPU readable": {func(f *fixture, _ int) {
			f.GPUs[0] = device.Snapshot{Identity: f.GPUs[0].Identity}
			f.GPUs[1] = device.Snapshot{Identity: f.GPUs[1].Identity}
		}, client.JobUnknown},
		"suspended": {func(f *fixture, _ int) {
			f.Put(process{PID: 10, Cgroup: cgroup, State: "T"})
			f.Put(process{PID: 11, Cgroup: cgroup, State: "T"})
		}, client.JobUnknown},
		"collector frozen":   {func(*fixture, int) { time.Sleep(stallAfter) }, client.JobWorking},
		"but a stopped rank": {func(f *fixture, _ int) { f.Put(process{PID: 10, Cgroup: cgroup, State: "T"}) }, client.JobStalled},
		"but a killed rank":  {func(f *fixture, _ int) { f.Exit(10) }, client.JobStalled},
		"but a few writes":   {func(f *fixture, i int) { f.Put(process{PID: 10, Cgroup: cgroup, Written: i << 16}) }, client.JobStalled},
		"but a waiting rank's CPU": {
			func(f *fixture, i int) { withoutRights(f, process{PID: 11, Cgroup: cgroup, SystemTicks: 6000 * i}) }, client.JobStalled,
		},
	} {
		t.Run(name, func(t *testing.T) {
			withHost(t, func(t *testing.T, f *fixture) {
				f.hang()
				f.collect(1)
				f.collect(8, func(i int) { c.each(f, i) })
				require.Len(t, f.Jobs(), 1)
				assert.Equal(t, c.want, f.Jobs()[0].State)
				assert.Equal(t, c.want == client.JobStalled, len(f.events) > 0)
			})
		})
	}
}

func TestOnASharedGPUOnlyTheJobThatSpinsStalls(t *testing.T) {
	withHost(t, func(t *testing.T, f *fixture) {
		f.Run(0, jobtest.Spinning, process{PID: 10})
		f.Run(0, jobtest.Spinning, process{PID: 20})
		f.collect(7)
		assert.Equal(t, []string{"process-10 unknown GPU-0", "process-20 unknown GPU-0"}, f.summary())
		f.GPUs[0].Processes[0].Readings.Add(device.ComputeUtilization, 1)
		f.GPUs[0].Processes[1].Readings.Add(device.ComputeUtilization, 0)
		f.collect(7)
		assert.Equal(t, []string{"process-10 stalled GPU-0", "process-20 idle GPU-0"}, f.summary())
	})
}

func TestAllocationsAreJobs(t *testing.T) {
	withHost(t, func(t *testing.T, f *fixture) {
		trainer := []device.Allocation{{Namespace: "ml", Pod: "trainer", Container: "main"}}
		f.GPUs[0].Allocations = trainer
		f.GPUs[1].Allocations = trainer
		f.Run(1, jobtest.Working, process{PID: 10, Cgroup: podCgroup})
		f.GPUs[2].Allocations = []device.Allocation{{Namespace: "ml", Pod: "notebook"}}
		// A GPU with no process can be stuck at 100%.
		f.GPUs[3].Readings = jobtest.Spinning
		f.GPUs[3].SlurmJobs = []device.SlurmJob{{ID: "7", UID: 4_000_000}}
		f.collect(7)
		assert.Equal(t, []string{podUID + " working GPU-1,GPU-0", "ml/notebook idle GPU-2", "7 idle GPU-3"}, f.summary())
		assert.Equal(t, "4000000", f.Jobs()[2].User)
		found, err := f.Find("ml/trainer")
		require.NoError(t, err)
		assert.Equal(t, podUID, found.PodUID)
		_, err = f.Find("8")
		assert.ErrorIs(t, err, ErrNotFound)
	})
}

func TestAProcessTreeEndsBelowAnInteractiveShellOrAServer(t *testing.T) {
	withHost(t, func(t *testing.T, f *fixture) {
		f.Put(process{PID: 10, Name: "bash"})
		f.Put(process{PID: 20, Parent: 10, Name: "sh"})
		f.Put(process{PID: 21, Parent: 20, Group: 20, Name: "torchrun"})
		f.Run(0, jobtest.Working, process{PID: 22, Parent: 21})
		f.Run(1, jobtest.Idle, process{PID: 23, Parent: 21})
		f.Put(process{PID: 24, Parent: 23})
		f.Put(process{PID: 30, Parent: 10, Name: "jupyter-lab"})
		f.Run(2, jobtest.Idle, process{PID: 31, Parent: 30})
		f.Run(3, jobtest.Idle, process{PID: 32, Parent: 30})
		f.collect(1)
		assert.Equal(t, []string{"process-20 working GPU-0,GPU-1", "process-31 idle GPU-2", "process-32 idle GPU-3"}, f.summary())
		job, err := f.FindPID(24)
		require.NoError(t, err)
		assert.Equal(t, []int32{20, 21, 22, 23, 24}, pidsOf(job.Processes(f.Root)))

		f.Exit(32)
		f.collect(1)
		assert.Len(t, f.Jobs(), 2)
	})
}

func TestAUserCannotJoinAContainerByNamingACgroupAfterIt(t *testing.T) {
	withHost(t, func(t *testing.T, f *fixture) {
		f.Run(0, jobtest.Idle, process{PID: 10, Cgroup: "/user.slice/user-1000.slice/user@1000.service/docker-" + container + ".scope"})
		f.Run(1, jobtest.Idle, process{PID: 20, Cgroup: "/docker/" + container})
		f.collect(1)
		assert.True(t, f.Jobs()[0].NamedByUser)
		found, err := f.Find(container[:12])
		require.NoError(t, err)
		assert.Equal(t, []string{"GPU-1"}, found.GPUs)
	})
}

func TestAJobWhoseUsersReadsAllHangIsUnknown(t *testing.T) {
	withHost(t, func(t *testing.T, f *fixture) {
		f.hang()
		slots := f.readSlots(uint32(os.Getuid()))
		for range readsPerUser {
			slots <- struct{}{}
		}
		f.collect(7)
		assert.Equal(t, []string{"42 unknown GPU-0,GPU-1"}, f.summary())
		assert.Empty(t, f.events)
		require.Len(t, f.Problems.Current(), 1)

		<-slots
		f.collect(7)
		assert.Len(t, f.events, 1)
		assert.Empty(t, f.Problems.Current())
	})
}

func TestTheLinesOfAnOlderFileDoNotCount(t *testing.T) {
	withHost(t, func(t *testing.T, f *fixture) {
		f.hang()
		f.collect(1)
		job := f.Jobs()[0]
		job.Started = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
		activity := f.NewActivity(regexp.MustCompile(`step \d+`))
		for _, want := range []uint64{0, 1} {
			sample, err := activity.Read(t.Context(), &job)
			require.NoError(t, err)
			assert.Equal(t, want, sample.Lines)
			f.Print(10, "saving\nstep 2")
		}
	})
}

// BenchmarkUpdate measures the tracker's part of one collection.
func BenchmarkUpdate(b *testing.B) {
	for _, load := range []struct {
		name     string
		readings device.Readings
	}{{"Working", jobtest.Working}, {"Idle", jobtest.Idle}} {
		for _, count := range []int{0, 8, 80} {
			b.Run(fmt.Sprint(count, load.name), func(b *testing.B) {
				h := jobtest.New(b, max(count, 8))
				for i := range count {
					h.Run(i, load.readings, process{PID: 10 + i, Cgroup: jobtest.Slurm(i)})
				}
				tracker := NewTracker(Settings{Root: h.Root, Snapshots: h.Snapshots, MaxGap: time.Hour})
				b.ReportAllocs()
				for b.Loop() {
					h.Collect()
					tracker.Jobs()
				}
			})
		}
	}
}
