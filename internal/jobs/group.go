package jobs

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// found is a job in one set of snapshots.
type found struct {
	Job
	uses []gpuUse
}

// gpuUse is one job's part in one GPU.
type gpuUse struct {
	gpu *device.Snapshot
	// processes is empty for a GPU that the job is allocated and has not opened.
	processes []*device.Process
	// shared is true if another job has a process on the GPU or, for a GPU that the job has not opened, an allocation of it.
	shared bool
}

// grouper sorts processes and allocations into jobs.
type grouper struct {
	root host.Root
	// members holds the processes of the last snapshots.
	members map[processKey]membership
}

type processKey struct {
	pid     int
	started int64
}

type podName struct{ namespace, pod string }

// grouping is the result for one set of snapshots.
type grouping struct {
	jobs  []*found
	byKey map[key]*found
	pods  map[podName]*found
}

func newGrouping() *grouping { return &grouping{byKey: map[key]*found{}, pods: map[podName]*found{}} }

func (g *grouper) group(snapshots []device.Snapshot) *grouping {
	result := newGrouping()
	members := make(map[processKey]membership, len(g.members))
	jobsOn := make([][]*found, len(snapshots))
	for i := range snapshots {
		gpu := &snapshots[i]
		for k := range gpu.Processes {
			process := &gpu.Processes[k]
			id := processKey{process.PID, process.Started.UnixNano()}
			member, known := g.members[id]
			if !known {
				member = membershipOf(g.root, process)
			}
			members[id] = member
			job := result.addProcess(&member)
			use := job.use(gpu)
			if len(use.processes) == 0 {
				jobsOn[i] = append(jobsOn[i], job)
			}
			use.processes = append(use.processes, process)
		}
		result.namePod(gpu, jobsOn[i])
	}
	g.members = members
	for i := range snapshots {
		result.addAllocations(&snapshots[i], jobsOn[i])
	}
	return result
}

func (g *grouping) job(k key) *found {
	job := g.byKey[k]
	if job == nil {
		job = &found{Job: Job{Job: client.Job{ID: k.id, Kind: k.kind}, key: k, NamedByUser: k.namedBy != ""}}
		g.byKey[k] = job
		g.jobs = append(g.jobs, job)
	}
	return job
}

func (g *grouping) addProcess(member *membership) *found {
	job := g.job(member.key)
	switch job.Kind {
	case client.JobSlurm:
		job.SlurmJobID = job.ID
	case client.JobPod:
		job.PodUID = job.ID
	case client.JobContainer:
		job.ContainerID = job.ID
	case client.JobProcess:
		job.PID = int(member.top.PID)
		job.Name = member.topName
	}
	if len(job.onGPU) == 0 || member.topStarted.Before(job.Started) {
		job.Started = member.topStarted
		job.UID = member.uid
	}
	job.onGPU = append(job.onGPU, member.process)
	job.tops = append(job.tops, member.top)
	return job
}

func (f *found) use(gpu *device.Snapshot) *gpuUse {
	i := slices.Index(f.GPUs, gpu.ID)
	if i < 0 {
		i = len(f.GPUs)
		f.GPUs = append(f.GPUs, gpu.ID)
		f.uses = append(f.uses, gpuUse{gpu: gpu})
	}
	return &f.uses[i]
}

// namePod names the pod on a GPU if only one is possible. The kubelet gives names and no uids, and a cgroup has only the uid.
func (g *grouping) namePod(gpu *device.Snapshot, running []*found) {
	names, pods := allocatedPods(gpu), podsAmong(running)
	if len(names) == 1 && len(pods) == 1 {
		pods[0].Namespace = names[0].namespace
		pods[0].Pod = names[0].pod
		g.pods[names[0]] = pods[0]
	}
}

// addAllocations adds the GPU to the jobs that it is allocated to. running lists the jobs that have a process on it.
func (g *grouping) addAllocations(gpu *device.Snapshot, running []*found) {
	var allocated []*found
	for _, slurm := range gpu.SlurmJobs {
		allocated = append(allocated, g.addSlurmJob(slurm))
	}
	// Any of the names may belong to a pod that has no name yet.
	namesAreFree := !slices.ContainsFunc(podsAmong(running), func(pod *found) bool { return pod.Pod == "" })
	for _, name := range allocatedPods(gpu) {
		pod := g.pods[name]
		if pod == nil && namesAreFree {
			pod = g.job(key{kind: client.JobPod, id: name.namespace + "/" + name.pod})
			pod.Namespace = name.namespace
			pod.Pod = name.pod
		}
		if pod != nil {
			allocated = append(allocated, pod)
		}
	}
	for _, job := range allocated {
		job.use(gpu).shared = len(running) > 0 || len(allocated) > 1
	}
	for _, job := range running {
		job.use(gpu).shared = len(running) > 1 || gpu.Omitted != device.Omitted{}
	}
}

func (g *grouping) addSlurmJob(slurm device.SlurmJob) *found {
	job := g.job(key{kind: client.JobSlurm, id: slurm.ID})
	job.SlurmJobID = slurm.ID
	job.UID = &slurm.UID
	job.Started = slurm.Started
	job.steps = slurm.StepPIDs
	return job
}

func allocatedPods(gpu *device.Snapshot) (names []podName) {
	for _, allocation := range gpu.Allocations {
		if name := (podName{allocation.Namespace, allocation.Pod}); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func podsAmong(jobs []*found) (pods []*found) {
	for _, job := range jobs {
		if job.Kind == client.JobPod && !job.NamedByUser {
			pods = append(pods, job)
		}
	}
	return pods
}
