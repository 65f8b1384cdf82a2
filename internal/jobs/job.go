// Package jobs groups the processes and allocations on the GPUs into jobs, and reports whether each job works,
// is idle or has stalled. It never acts on a job.
package jobs

import (
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// Job is a job at one time. Its slices are never changed.
type Job struct {
	client.Job
	// Run changes when all the processes of a job have been replaced, as after a requeue.
	Run uint64
	// NamedByUser is true if the job's user could have chosen its id, which may then be the id of another user's job.
	NamedByUser bool

	key key
	// onGPU lists the processes that have a GPU open, and tops their topmost ancestors in the job.
	onGPU, tops []host.Instance
	// steps lists the Slurm daemons whose descendants belong to the job.
	steps []int
	// spinning lists the pids on the GPUs that spin.
	spinning []int
	ranks    *evidence.RankHistory
}

// key identifies a job on this host.
type key struct {
	kind client.JobKind
	id   string
	// namedBy keeps a user's own cgroup apart from a real job of that name. It is the user's uid as text, or empty.
	namedBy string
	// start keeps process trees with the same pid apart.
	start uint64
}

// Processes returns the running processes of the job's user in the job, oldest first.
func (j *Job) Processes(root host.Root) []host.Instance {
	if j.UID == nil {
		return nil
	}
	var steps []host.Instance
	for _, pid := range j.steps {
		// The pid may have been reused since the GPUs were read.
		if step, err := root.Member(int32(pid)); err == nil && strings.HasPrefix(step.Name, slurmStep) {
			steps = append(steps, step.Instance)
		}
	}
	all := root.Trees(slices.Concat(steps, j.tops, j.onGPU))
	return slices.DeleteFunc(all, func(p host.Instance) bool { return slices.Contains(steps, p) || !root.OwnedBy(p.PID, *j.UID) })
}

// EvidenceRequest returns the request that explains what the job is doing.
func (j *Job) EvidenceRequest(root host.Root) *evidence.Request {
	processes := j.Processes(root)
	return &evidence.Request{
		Subject: j.Label(), PIDs: pidsOf(processes), History: j.ranks,
	}
}

func pidsOf(processes []host.Instance) []int32 {
	pids := make([]int32, len(processes))
	for i := range processes {
		pids[i] = processes[i].PID
	}
	return pids
}
