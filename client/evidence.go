package client

import (
	"context"
	"net/http"
	"strconv"
	"time"
)

// Evidence is what the processes of a job were doing at one time, and which of them probably keeps the others waiting.
type Evidence struct {
	// Subject names the job, target or process that the evidence is about.
	Subject string `json:"subject"`
	// Host is empty if the evidence of several hosts was merged. Its parts then name their hosts.
	Host string    `json:"host,omitempty"`
	Time time.Time `json:"time"`
	// Suspects is empty if no rank clearly differs from the others.
	Suspects  []Suspect         `json:"suspects"`
	Processes []ProcessEvidence `json:"processes"`
	// Groups has each different stack once. The stack that the fewest ranks have comes first.
	Groups []StackGroup `json:"groups,omitempty"`
	// Output holds the job's last lines.
	Output []string `json:"output,omitempty"`
	// DeviceEvents lists the faults of the host's devices, and their recent errors and recoveries.
	DeviceEvents []DeviceEvent `json:"device_events,omitempty"`
	// Missing says what could not be collected, and why.
	Missing []string `json:"missing,omitempty"`
}

// Suspect is a process that probably keeps the others waiting.
type Suspect struct {
	Host string `json:"host,omitempty"`
	// PID is 0 for a dead rank that was never seen running. Rank is nil if the number is not known.
	PID    int32         `json:"pid,omitempty"`
	Rank   *int          `json:"rank,omitempty"`
	Reason SuspectReason `json:"reason"`
	// Location is the innermost frame of its stack that is not in a library.
	Location string `json:"location,omitempty"`
}

// SuspectReason is why a process is a [Suspect].
type SuspectReason uint8

//go:generate enumer -text -transform=snake -type=SuspectReason -trimprefix=Suspect -output=generated_suspect_reason.go

// The reasons.
const (
	SuspectOutsideCollective SuspectReason = iota
	SuspectDead
	SuspectStopped
	SuspectUninterruptibleSleep
	SuspectFaultyDevice
)

// ProcessState is the scheduler's state of a process.
type ProcessState uint8

//go:generate enumer -text -transform=snake -type=ProcessState -trimprefix=Process -output=generated_process_state.go

// The states.
const (
	ProcessSleeping ProcessState = iota
	ProcessRunning
	ProcessUninterruptibleSleep
	ProcessStopped
	ProcessDead
)

// ProcessEvidence is what one process of a job was doing.
type ProcessEvidence struct {
	Host string `json:"host,omitempty"`
	PID  int32  `json:"pid,omitempty"`
	// Name is the name of its executable.
	Name    string    `json:"name,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// IsRank is false for a launcher or a helper, such as a data loader's worker. Rank is nil if the number is not known.
	IsRank bool         `json:"is_rank,omitempty"`
	Rank   *int         `json:"rank,omitempty"`
	State  ProcessState `json:"state"`
	// WaitChannel is the kernel function in which its main thread waits.
	WaitChannel string `json:"wait_channel,omitempty"`
	// CPU is the number of processors that it used while it was observed.
	CPU float64 `json:"cpu"`
	// GPU is the one on which it has the most memory.
	GPU *GPULoad `json:"gpu,omitempty"`
	// Group is the ID of the [StackGroup] that has its stack, or 0.
	Group int `json:"group,omitempty"`
	// Changing is true if its state or its stack changed while it was observed.
	Changing bool `json:"changing,omitempty"`
}

// GPULoad is the load of a whole GPU. A reading that the GPU does not have is nil.
type GPULoad struct {
	ID string `json:"id"`
	// Utilization is from 0 to 1, and Power is in watts.
	Utilization *float64 `json:"utilization,omitempty"`
	Power       *float64 `json:"power,omitempty"`
	Failed      bool     `json:"failed,omitempty"`
}

// StackGroup is the stack that one or more processes have in their main threads.
type StackGroup struct {
	ID    int   `json:"id"`
	Ranks []int `json:"ranks,omitempty"`
	// Stack begins with the innermost frame.
	Stack []Frame `json:"stack"`
}

// Frame is one call in a Python stack.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	// Library is true for a file of Python itself or of an installed package.
	Library bool `json:"library,omitempty"`
}

// String returns text such as "step (train.py:12)".
func (f Frame) String() string { return f.Function + " (" + f.File + ":" + strconv.Itoa(f.Line) + ")" }

// DeviceEvent is a fault, an error or a recovery of a GPU, a switch or a port.
type DeviceEvent struct {
	Host    string    `json:"host,omitempty"`
	Time    time.Time `json:"time"`
	Device  string    `json:"device"`
	Message string    `json:"message"`
}

// ExplainTarget collects the evidence of one of the caller's targets now.
func (c *Client) ExplainTarget(ctx context.Context, id string) (Evidence, error) {
	return call[Evidence](ctx, c, http.MethodGet, path("targets", id, "/evidence"), &empty{})
}

// ExplainJob is like [Client.ExplainTarget], for a Slurm job, a pod or a container.
func (c *Client) ExplainJob(ctx context.Context, id string) (Evidence, error) {
	return call[Evidence](ctx, c, http.MethodGet, path("jobs", id, "/evidence"), &empty{})
}

// ExplainProcess is like [Client.ExplainTarget], for the job that a process belongs to.
func (c *Client) ExplainProcess(ctx context.Context, pid int32) (Evidence, error) {
	return call[Evidence](ctx, c, http.MethodGet, path("processes", strconv.Itoa(int(pid)), "/evidence"), &empty{})
}
