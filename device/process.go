package device

import "time"

// Tenants lists the processes and containers that use a GPU.
type Tenants struct {
	// Processes lists the processes on the GPU. Omitted counts the processes that are not listed.
	Processes []Process `json:"processes,omitempty"`
	Omitted   Omitted   `json:"omitted,omitzero"`
	// Allocations lists the containers that the kubelet has allocated the GPU to.
	Allocations []Allocation `json:"allocations,omitempty"`
	// SlurmJobs lists the jobs that Slurm has allocated the GPU to, whether or not they have opened it.
	SlurmJobs []SlurmJob `json:"slurm_jobs,omitempty"`
}

// Process is one process's use of one GPU.
type Process struct {
	PID     int       `json:"pid"`
	Name    string    `json:"name,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Owner
	// Readings holds the process's [MemoryUsed] and [ComputeUtilization], if the driver reports them.
	Readings Readings `json:"readings,omitempty"`
}

// Owner is the container, pod or Slurm job of a process. Fields that do not apply are empty.
type Owner struct {
	ContainerID string `json:"container_id,omitempty"`
	PodUID      string `json:"pod_uid,omitempty"`
	SlurmJobID  string `json:"slurm_job_id,omitempty"`
}

// Allocation is a container that Kubernetes has allocated a device to.
type Allocation struct {
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
}

// SlurmJob is a Slurm job that has processes on this host.
type SlurmJob struct {
	// ID is the same as the SlurmJobID of the job's processes.
	ID  string `json:"id"`
	UID uint32 `json:"uid"`
	// Started is when the oldest of its running steps started on this host.
	Started time.Time `json:"started,omitzero"`
	// StepPIDs lists the slurmstepd process of each step, oldest first. These belong to root, and start the job's processes.
	StepPIDs []int `json:"step_pids,omitempty"`
}

// Omitted counts the processes on a GPU that are not listed.
type Omitted struct {
	OverLimit int `json:"over_limit,omitempty"`
	// Unidentified counts the processes whose pid is invalid, or belongs to a pid namespace that is not visible.
	Unidentified int `json:"unidentified,omitempty"`
}
