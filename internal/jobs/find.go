package jobs

import (
	"context"
	"errors"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// ErrNotFound means that no job on this host has the id or the process.
var ErrNotFound = errors.New("there is no such job on this host")

// shortContainerID is how much of a container's id docker ps shows.
const shortContainerID = 12

// Find returns the job with an id, or the pod with a name. It also finds a Slurm job that has no GPU.
func (t *Tracker) Find(id string) (Job, error) {
	jobs := t.Jobs()
	// A real job comes before one that a user has named after it.
	for _, namedByUser := range []bool{false, true} {
		for i := range jobs {
			if job := &jobs[i]; job.NamedByUser == namedByUser && job.isCalled(id) {
				return *job, nil
			}
		}
	}
	for _, slurm := range t.Root.SlurmJobs() {
		if slurm.ID == id {
			return newGrouping().addSlurmJob(slurm).Job, nil
		}
	}
	return Job{}, ErrNotFound
}

func (j *Job) isCalled(id string) bool {
	return id == j.ID || (j.Pod != "" && id == j.Namespace+"/"+j.Pod) || (len(id) >= shortContainerID && strings.HasPrefix(j.ContainerID, id))
}

// FindPID returns the job of any process, whether or not that has a GPU.
func (t *Tracker) FindPID(pid int32) (Job, error) {
	process, exists := t.Root.Describe(context.Background(), pid, device.Process{})
	if !exists {
		return Job{}, ErrNotFound
	}
	member := membershipOf(t.Root, &process)
	for _, job := range t.Jobs() {
		if job.key == member.key {
			return job, nil
		}
	}
	if member.key.kind == client.JobSlurm {
		if job, err := t.Find(member.key.id); err == nil {
			return job, nil
		}
	}
	return newGrouping().addProcess(&member).Job, nil
}
