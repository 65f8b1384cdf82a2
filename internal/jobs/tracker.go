package jobs

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

// maxMissed is for how many collections a job stays listed while the driver leaves out its running processes.
const maxMissed = 2

// Settings configures a tracker.
type Settings struct {
	Root host.Root
	// Snapshots returns the latest snapshot of every device.
	Snapshots func() []device.Snapshot
	// A time of more than MaxGap between two collections counts neither as idle nor as stalled.
	MaxGap     time.Duration
	StallAfter time.Duration
	// Record sends an event. It must not block. If it is nil, no job is ever stalled.
	Record    func(*event.Event)
	Explainer *evidence.Explainer
	Problems  *problem.List
}

// Tracker follows the jobs of one host. It is safe for concurrent use.
type Tracker struct {
	Settings
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	grouper grouper
	names   userNames
	slots   map[uint32]chan struct{}
	tracked []*tracked
	runs    uint64
	// gpus holds the last two snapshots of each GPU that has a job.
	gpus map[string]gpuHistory
	// readAt is the time of the newest snapshot of a GPU.
	readAt   time.Time
	problems map[client.ProblemKind]string
}

type gpuHistory struct{ latest, previous *device.Snapshot }

// tracked is a job and its history. The tracker's lock guards it.
type tracked struct {
	Job
	load load
	// missed counts the collections since the job was last on a GPU.
	missed int
	// spin is nil unless the job has had a spinning GPU, and no work, since the last collection.
	spin *spin
	// incident is empty unless a stall has been reported, at stalledAt, and has not ended.
	incident  string
	stalledAt time.Time
}

// NewTracker returns a tracker. It does nothing but answer calls, and the reads that those start.
func NewTracker(settings Settings) *Tracker {
	t := &Tracker{Settings: settings, grouper: grouper{root: settings.Root}, slots: map[uint32]chan struct{}{}}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

// Close ends the reads, and the events. It does not wait for a read that is blocked.
func (t *Tracker) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cancel()
}

// Jobs judges any new snapshots, and returns the jobs in the order of their GPUs. Call it after each collection.
// It reads files only for a process that is new, and on another goroutine for a job that spins.
func (t *Tracker) Jobs() []Job {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.update(t.Snapshots())
	jobs := make([]Job, len(t.tracked))
	for i, job := range t.tracked {
		jobs[i] = job.Job
		jobs[i].State = job.state()
	}
	return jobs
}

func (j *tracked) state() client.JobState {
	switch {
	case j.load == loadIdle:
		return client.JobIdle
	case j.load == loadUnknown || (j.spin != nil && j.spin.unknown()):
		return client.JobUnknown
	case j.load == loadSpinning && j.spin == nil:
		// Only a tracker that looks for stalls can tell.
		return client.JobUnknown
	case j.incident != "":
		return client.JobStalled
	default:
		return client.JobWorking
	}
}

func (t *Tracker) update(snapshots []device.Snapshot) {
	readAt := lastGPURead(snapshots)
	elapsed := readAt.Sub(t.readAt)
	t.readAt = readAt
	if elapsed == 0 || (len(t.tracked) == 0 && !hasTenants(snapshots)) {
		return
	}
	if elapsed < 0 || elapsed > t.MaxGap {
		elapsed = 0
	}
	t.updateGPUs(snapshots)
	current := t.grouper.group(snapshots)
	before := make(map[key]*tracked, len(t.tracked))
	var missing []*tracked
	for _, job := range t.tracked {
		before[job.key] = job
		if current.byKey[job.key] == nil && t.keepMissing(job) {
			missing = append(missing, job)
		}
	}
	t.tracked = t.tracked[:0]
	for _, now := range current.jobs {
		t.tracked = append(t.tracked, t.follow(before[now.key], now, elapsed))
	}
	t.tracked = append(t.tracked, missing...)
	t.updateProblems()
}

// lastGPURead returns the current time if there is no GPU, so that the jobs of GPUs that are gone can end.
func lastGPURead(snapshots []device.Snapshot) (newest time.Time) {
	for i := range snapshots {
		if s := &snapshots[i]; s.Kind == device.KindGPU && s.Time.After(newest) {
			newest = s.Time
		}
	}
	return cmp.Or(newest, time.Now())
}

func hasTenants(snapshots []device.Snapshot) bool {
	for i := range snapshots {
		if s := &snapshots[i]; len(s.Processes)+len(s.Allocations)+len(s.SlurmJobs) > 0 {
			return true
		}
	}
	return false
}

func (t *Tracker) updateGPUs(snapshots []device.Snapshot) {
	gpus := make(map[string]gpuHistory, len(snapshots))
	for i := range snapshots {
		history := t.gpus[snapshots[i].ID]
		if history.latest != nil && !history.latest.Time.Equal(snapshots[i].Time) {
			history.previous = history.latest
		}
		history.latest = &snapshots[i]
		gpus[snapshots[i].ID] = history
	}
	t.gpus = gpus
}

func (t *Tracker) unreadable(id string) bool {
	gpu := t.gpus[id].latest
	return gpu != nil && gpuLoad(gpu, nil) == loadUnknown
}

// keepMissing makes a job unknown if it may still be on its GPUs, and otherwise reports false.
func (t *Tracker) keepMissing(job *tracked) bool {
	job.missed++
	job.load = loadUnknown
	job.spin = nil
	return (job.missed <= maxMissed || slices.ContainsFunc(job.GPUs, t.unreadable)) && slices.ContainsFunc(job.onGPU, t.Root.Runs)
}

// follow updates a job, which is nil if it is new. elapsed is 0 if the time since the last collection does not count.
func (t *Tracker) follow(job *tracked, now *found, elapsed time.Duration) *tracked {
	if job == nil || t.isNewRun(&job.Job, &now.Job) {
		t.runs++
		job = &tracked{Job: Job{Run: t.runs, ranks: &evidence.RankHistory{}}, load: loadUnknown}
	}
	current := t.judge(now, job.GPUs)
	now.Run = job.Run
	now.ranks = job.ranks
	now.IdleTime = job.IdleTime
	if current == loadIdle && job.load == loadIdle {
		now.IdleTime += client.Duration(elapsed)
	}
	if now.Pod == "" {
		// The kubelet did not answer, or another pod has joined the GPU.
		now.Namespace, now.Pod = job.Namespace, job.Pod
	}
	if now.UID != nil {
		now.User = t.names.of(*now.UID)
	}
	if t.Record != nil && !slices.Equal(now.onGPU, job.onGPU) {
		now.ranks.Observe(t.Root, pidsOf(now.onGPU))
	}
	job.Job = now.Job
	job.load = current
	job.missed = 0
	t.checkForStall(job, elapsed)
	return job
}

// judge returns a job's load. A GPU that it had before stays in its list while it cannot be read.
func (t *Tracker) judge(now *found, gpusBefore []string) (highest load) {
	for i := range now.uses {
		use := &now.uses[i]
		current := use.load(t.gpus[use.gpu.ID].previous)
		highest = max(highest, current)
		for _, process := range use.processes {
			if current == loadSpinning {
				now.spinning = append(now.spinning, process.PID)
			}
		}
	}
	for _, id := range gpusBefore {
		if !slices.Contains(now.GPUs, id) && t.unreadable(id) {
			now.GPUs = append(now.GPUs, id)
			highest = max(highest, loadUnknown)
		}
	}
	return highest
}

// isNewRun reports whether a job has none of its earlier Slurm steps or, if it had none, of its topmost processes.
func (t *Tracker) isNewRun(before, now *Job) bool {
	if len(before.steps) > 0 && len(now.steps) > 0 {
		return !slices.ContainsFunc(before.steps, func(pid int) bool { return slices.Contains(now.steps, pid) })
	}
	return len(before.tops) > 0 && len(now.tops) > 0 && before.tops[0] != now.tops[0] && !slices.ContainsFunc(before.tops, t.Root.Runs)
}
