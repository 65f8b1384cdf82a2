package jobs

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	// A process is at work if it writes, or its memory grows or shrinks, by this many bytes a second.
	// Logs and metrics, which a hung job still writes, stay below that.
	workingWrites, workingMemoryChange = 16 << 10, 1 << 20
	// workingSystemCPU is the part of a processor that shows writes, where they cannot be read.
	workingSystemCPU = 0.01
	// A process that waits for its GPU keeps a processor busy, partly in the kernel.
	busyWaitCPU = 0.8
	// readsPerUser limits the threads that one user's hung file system can block.
	readsPerUser = 8
)

// Activity follows what one run of a job does outside its GPUs. It has one read at a time.
type Activity struct {
	tracker *Tracker
	outputs outputs
	usage   map[host.Instance]host.Usage
	readAt  time.Time
}

// Sample is the result of one read of an [Activity].
type Sample struct {
	// Oldest is the job's oldest process. It is zero if the job has no process, or is suspended.
	Oldest host.Instance
	// Lines is the total of the lines that show progress.
	Lines uint64
	// Busy is true if a process has written or loaded data since the previous read, as it does for a checkpoint.
	Busy bool
}

// NewActivity returns an activity that counts the lines that match. If match is nil, it counts every line that is not a warning.
func (t *Tracker) NewActivity(match *regexp.Regexp) *Activity {
	return &Activity{tracker: t, outputs: outputs{match: match}}
}

// Read blocks while a file system hangs. With [host.ErrNoOutputFile] or [os.ErrPermission], the sample lacks only lines.
func (a *Activity) Read(ctx context.Context, job *Job) (Sample, error) {
	if job.UID == nil {
		return Sample{}, nil
	}
	slots := a.tracker.readSlots(*job.UID)
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return Sample{}, fmt.Errorf("cannot read a job's output: %w", host.ErrHung)
	}
	root := a.tracker.Root
	processes := job.Processes(root)
	if err := host.CheckCanOpenFile(); err != nil || len(processes) == 0 || root.Suspended(processes) {
		return Sample{Lines: a.outputs.lines}, err
	}
	growth, err := a.outputs.read(ctx, root, job, processes)
	return Sample{Oldest: processes[0], Lines: a.outputs.lines, Busy: a.readUsage(job, processes, growth)}, err
}

// readUsage reports whether any process has been at work.
func (a *Activity) readUsage(job *Job, processes []host.Instance, growth int64) (busy bool) {
	usage := make(map[host.Instance]host.Usage, len(processes))
	for _, process := range processes {
		after, err := a.tracker.Root.Usage(process.PID)
		if err != nil {
			continue
		}
		usage[process] = after
		if before, known := a.usage[process]; known {
			change := usageChange{before, after, time.Since(a.readAt).Seconds()}
			busy = busy || change.loadsData() || change.writes(growth, slices.Contains(job.spinning, int(process.PID)))
		}
	}
	a.usage = usage
	a.readAt = time.Now()
	return busy
}

// usageChange is one process at two reads.
type usageChange struct {
	before, after host.Usage
	seconds       float64
}

// exceeds uses one second at least, because a single small step is a high rate over a short time.
func (c *usageChange) exceeds(amount, rate float64) bool { return amount > rate*max(c.seconds, 1) }

func (c *usageChange) loadsData() bool {
	return c.exceeds(math.Abs(float64(c.after.Resident)-float64(c.before.Resident)), workingMemoryChange)
}

// writes leaves out the growth of the job's output, which is judged by its lines.
func (c *usageChange) writes(outputGrowth int64, onSpinningGPU bool) bool {
	if !c.before.WrittenHidden && !c.after.WrittenHidden {
		// A program such as tee writes each line twice.
		return c.exceeds(float64(c.after.Written-c.before.Written)-2*float64(outputGrowth), workingWrites)
	}
	waitsForGPU := onSpinningGPU && c.after.CPUSeconds-c.before.CPUSeconds > busyWaitCPU*c.seconds
	return c.after.Uninterruptible || (!waitsForGPU && c.exceeds(c.after.SystemSeconds-c.before.SystemSeconds, workingSystemCPU))
}

// readSlots returns the semaphore of a user's reads.
func (t *Tracker) readSlots(uid uint32) chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.slots[uid] == nil {
		t.slots[uid] = make(chan struct{}, readsPerUser)
	}
	return t.slots[uid]
}
