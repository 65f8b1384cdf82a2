package device

import "time"

// Tenants is whose work is on a GPU.
type Tenants struct {
	// Processes is what runs on it, and Omitted counts what else does.
	Processes []Process `json:"processes,omitempty"`
	Omitted   Omitted   `json:"omitted,omitzero"`
	// Allocations is whom the kubelet has given it to.
	Allocations []Allocation `json:"allocations,omitempty"`
}

// Process is one process's use of one GPU.
type Process struct {
	PID     int       `json:"pid"`
	Name    string    `json:"name,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Owner
	// Readings holds its [MemoryUsed] and [ComputeUtilization], where the driver tells.
	Readings Readings `json:"readings,omitempty"`
}

// Owner is whose work a process is. What does not apply is empty.
type Owner struct {
	ContainerID string `json:"container_id,omitempty"`
	PodUID      string `json:"pod_uid,omitempty"`
	SlurmJobID  string `json:"slurm_job_id,omitempty"`
}

// Allocation is a container that Kubernetes has given a device to.
type Allocation struct {
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
}

// Omitted counts the processes on a GPU that are not listed.
type Omitted struct {
	OverLimit int `json:"over_limit,omitempty"`
	// Unidentified ones have a pid that is nonsense, or of a namespace that cannot be seen.
	Unidentified int `json:"unidentified,omitempty"`
}
