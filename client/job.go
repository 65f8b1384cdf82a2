package client

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// Job is a Slurm job, a pod, a container or a process tree that has a GPU of this host.
type Job struct {
	// ID is Slurm's job id, the pod's uid, the container's id, or "process-<pid>" for a process tree.
	// For a pod that has no process on a GPU, it is "<namespace>/<name>".
	ID   string  `json:"id"`
	Kind JobKind `json:"kind"`
	// Owner has only the field that belongs to Kind.
	device.Owner
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	// PID and Name describe the first process of a process tree.
	PID  int    `json:"pid,omitempty"`
	Name string `json:"name,omitempty"`
	// Started is when the job started on this host, if that is known.
	Started time.Time `json:"started,omitzero"`
	// UID is nil if no process of the job is known. User is the uid as text if it has no name on this host.
	UID  *uint32 `json:"uid,omitempty"`
	User string  `json:"user,omitempty"`

	State JobState `json:"state"`
	// IdleTime is the total time for which the job has been idle since the collector found it.
	IdleTime Duration `json:"idle_time"`
	// GPUs lists the ids of the devices that the job uses or is allocated.
	GPUs []string `json:"gpus"`
}

// Label names the job in a sentence.
func (j *Job) Label() string {
	switch {
	case j.Kind == JobSlurm:
		return "Slurm job " + j.ID
	case j.Kind == JobPod && j.Pod != "":
		return "pod " + j.Namespace + "/" + j.Pod
	case j.Kind == JobProcess:
		return "job " + j.ID + " (" + j.Name + ")"
	default:
		return j.Kind.String() + " " + j.ID
	}
}

// JobKind is what groups the processes of a [Job].
type JobKind uint8

//go:generate enumer -text -transform=snake -type=JobKind,JobState -trimprefix=Job -output=generated_job_enums.go

// The kinds of job. A process belongs to the first kind that applies to it.
const (
	JobSlurm JobKind = iota
	JobPod
	JobContainer
	JobProcess
)

// JobState is what a [Job] does with its GPUs.
type JobState uint8

const (
	// JobUnknown means that the job is suspended, or that its GPUs or its files cannot be read.
	JobUnknown JobState = iota
	// JobWorking means that a GPU of the job is busy, and the job is not stalled.
	JobWorking
	// JobIdle means that no GPU of the job is busy. It is not a fault.
	JobIdle
	// JobStalled means that a GPU of the job has been busy on little power for a long time, while nothing advanced.
	JobStalled
)
