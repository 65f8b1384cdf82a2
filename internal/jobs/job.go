// Package jobs groups the processes and allocations on the GPUs into jobs, and reports whether each job works,
// is idle or has stalled. It never acts on a job.
package jobs

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// Job is a job at one time. Its slices are never changed.
type Job struct {
	client.Job
	// OnGPU lists the processes that have a GPU open.
	OnGPU []host.Instance
	// Left lists the processes that have left a GPU since the job last did real work, as a killed rank does.
	Left []host.Instance
	// NamedByUser is true if the job's user could have chosen its id, which may then be the id of another user's job.
	NamedByUser bool

	// roots lists the topmost processes of the job, and steps the Slurm daemons whose descendants belong to it.
	roots, steps []host.Instance
}

// Processes returns all the running processes of the job, oldest first. Open their output with [host.Root.OpenOutput] and the job's UID.
func (j *Job) Processes(root host.Root) []host.Instance {
	all := root.Trees(slices.Concat(j.steps, j.roots, j.OnGPU))
	if j.Kind != client.JobSlurm || j.UID == nil {
		return all
	}
	// Slurm's own processes belong to root.
	return slices.DeleteFunc(all, func(p host.Instance) bool { return slices.Contains(j.steps, p) || !root.OwnedBy(p.PID, *j.UID) })
}
