// Package evidence finds out what the processes of a job are doing, and which rank keeps the others waiting.
package evidence

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	// Timeout is the longest time that collecting takes.
	Timeout = 4 * time.Second
	// stepTimeout is the longest wait for a step that others depend on.
	stepTimeout = time.Second
	// devicesTimeout lets a direct read start the driver.
	devicesTimeout = 2 * time.Second

	// A job that may be working is observed for longer than one that is known to be stalled.
	stalledWindow, workingWindow = 40 * time.Millisecond, 300 * time.Millisecond
)

// collections limits how much evidence is collected for one user at a time.
var collections = semaphores[uint32]{size: 8}

// Explainer collects evidence on one host. It is safe for concurrent use.
type Explainer struct {
	Root host.Root
	Host string
	// PySpy is the path of py-spy. If it is empty, there are no stacks.
	PySpy string
	// Devices returns the latest snapshots. It must return when the context ends.
	Devices func(context.Context) []device.Snapshot

	recent recentEvents
}

// NewLocal returns an explainer for a command, which uses py-spy if that is on the PATH.
func NewLocal(devices func(context.Context) []device.Snapshot) *Explainer {
	x := &Explainer{Root: "/", Devices: devices}
	x.Host, _ = os.Hostname()
	// Slurm's name for the host is the one that scontrol takes.
	x.Host = cmp.Or(os.Getenv("SLURMD_NODENAME"), x.Host)
	if path, err := exec.LookPath("py-spy"); err == nil {
		x.PySpy = path
	}
	return x
}

// Adopt returns a copy of the evidence that a workload has sent, with what only this explainer knows.
func (x *Explainer) Adopt(sent *client.Evidence, snapshots []device.Snapshot) *client.Evidence {
	adopted := *sent
	adopted.Host = x.Host
	adopted.DeviceEvents = x.deviceEvents(snapshots)
	return &adopted
}

// Request names a job.
type Request struct {
	Subject string
	// PIDs lists the job's processes. Their descendants are added.
	PIDs []int32
	// User, if set, is who caused the request. Other users' processes are left out, and the user's share of the work is limited.
	User *uint32
	// History, if set, knows the ranks that have died.
	History *RankHistory
	// Output is the end of the job's output. If it is empty, that is read from the file behind the job's standard output.
	Output []byte
	// Stalled is true if the job is known to make no progress, so that a shorter observation is enough.
	Stalled bool
}

// Explain returns after [Timeout] at the latest, or when the context ends, with whatever it has by then.
func (x *Explainer) Explain(ctx context.Context, request *Request) *client.Evidence {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	e := &client.Evidence{Subject: request.Subject, Host: x.Host, Time: time.Now()}
	if request.User != nil {
		waiting, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		release, err := collections.acquire(waiting, *request.User)
		if err != nil {
			e.Missing = []string{"everything, because too much evidence is being collected for this user: try again later"}
			return cleaned(e, maxProcesses)
		}
		defer release()
	}

	job := readJob(ctx, x.Root, request.PIDs, request.User)
	var reading sync.WaitGroup
	var outputErr error
	e.Output = lastLines(request.Output)
	if running := job.processes; len(e.Output) == 0 {
		reading.Go(func() { e.Output, outputErr = lastOutput(ctx, x.Root, running) })
	}

	waiting, cancel := context.WithTimeout(ctx, devicesTimeout)
	defer cancel()
	snapshots := x.Devices(waiting)
	e.DeviceEvents = x.deviceEvents(snapshots)
	job.addGPUs(snapshots)
	job.findRanks()
	job.addDeadRanks(request.History)
	x.observe(ctx, job, request.Stalled)

	job.describe(e)
	// A rank often waits for one of its own helpers. The stacks of all helpers would take too long.
	if helpers := job.helpersOf(e.Suspects); len(helpers) > 0 && x.PySpy != "" {
		_ = readStacks(ctx, x.PySpy, helpers) // A helper need not be Python.
		job.describe(e)
	}
	reading.Wait()
	e.Missing = job.missing
	if outputErr != nil {
		e.Missing = append(e.Missing, "the output: "+outputErr.Error())
	}
	return cleaned(e, maxProcesses)
}

// observe samples the processes and reads their stacks. For a job that may be working it reads the stacks twice, to see whether they change.
func (x *Explainer) observe(ctx context.Context, job *job, stalled bool) {
	window := workingWindow
	if stalled {
		window = stalledWindow
	}
	workers := job.workers()
	var sampling sync.WaitGroup
	sampling.Go(func() { job.sample(ctx, window) })
	err := readStacks(ctx, x.PySpy, workers)
	sampling.Wait()
	if !stalled {
		err = readStacks(ctx, x.PySpy, workers)
	}
	if err != nil {
		job.missing = append(job.missing, "stacks: "+err.Error())
	}
}
