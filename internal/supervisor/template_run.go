package supervisor

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/jobs"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// jobRun is one run of a job that the template applies to. It is the [Workload] and the [Source] of that job's target.
type jobRun struct {
	registry *Registry
	key      state.Key
	activity *jobs.Activity
	latest   atomic.Pointer[jobs.Job]
	ended    atomic.Bool
	// restarted is true once the restart command has succeeded.
	restarted atomic.Bool
	runner    command.Runner
	problem   problemEntry
	// busyReads counts the reads that found the job at work on data. Only reads use it, and they never overlap.
	busyReads uint64

	// The template's lock guards these fields. job is nil until the output has matched.
	job       *Job
	searching bool
}

// watch makes the run a target.
func (w *jobRun) watch(stored state.Target) error {
	r, config := w.registry, &w.registry.config.Jobs
	if _, taken := r.Watchdog.Target("", w.key.ID); taken {
		return watchdog.ErrDuplicate
	}
	var job *Job
	job = NewJob(&JobConfig{
		Target:   watchdog.Config{ID: w.key.ID, SlurmJobID: w.latest.Load().SlurmJobID, Policy: config.policy(), Memory: stored.Memory, MayEnd: true},
		Workload: w, Progress: w, Restarts: config.Restart.HasValue(),
		Warn: w.setProblem, WarningEnded: w.clearProblem, WarnAfter: time.Minute,
		OnStall: func(ctx context.Context) { r.explainStall(ctx, w.key, job, w.evidenceRequest) },
	})
	w.restarted.Store(stored.Halted)
	stored.Ended = time.Time{}
	r.Store.Put(stored)
	if err := job.Watch(r.Watchdog); err != nil {
		return err
	}
	w.job = job
	return nil
}

func (w *jobRun) evidenceRequest() *evidence.Request {
	job := w.latest.Load()
	request := job.EvidenceRequest(w.registry.Root)
	request.User = job.UID
	return request
}

// Poll implements [Workload]. The scheduler knows how a job ended, so every end counts as normal.
func (w *jobRun) Poll(status *watchdog.Status) error {
	w.runner.Trim()
	if w.ended.Load() {
		status.Liveness = watchdog.Finished
		status.Succeeded = true
		status.Detail = "the job has left this host's GPUs"
	}
	return nil
}

// Read implements [Source].
func (w *jobRun) Read(ctx context.Context) (progress.Progress, error) {
	job := w.latest.Load()
	sample, err := w.activity.Read(ctx, job)
	if sample.Busy {
		w.busyReads++
	}
	result := progress.Progress{Total: sample.Lines + w.busyReads}
	switch {
	case err != nil || sample.Oldest.PID == 0:
		result.Work = watchdog.WorkUnknown
	case w.registry.config.Jobs.StallWhileIdle:
	case job.State == client.JobUnknown:
		result.Work = watchdog.WorkUnknown
	case job.State == client.JobIdle:
		result.Work = watchdog.WorkNone
	}
	return result, err
}

// String implements [Source].
func (w *jobRun) String() string { return "the output of " + w.latest.Load().Label() }

// RestartBlocker implements [Workload].
func (w *jobRun) RestartBlocker() string {
	w.registry.Store.Flush(state.FlushTimeoutBeforeAction)
	switch {
	case w.ended.Load():
		return "the job has ended"
	case w.restarted.Load():
		return "the restart command has already run, and the job has not ended yet"
	default:
		return ""
	}
}

// Stop implements [Workload]. Only the scheduler stops a job.
func (*jobRun) Stop(context.Context) ([]int32, error) { return nil, nil }

// Start implements [Workload].
func (w *jobRun) Start(ctx context.Context, attempt *watchdog.Attempt, _ []int32) (err error) {
	config := w.registry.config.Jobs.Restart.Get()
	attempt.Command, err = w.runner.Run(ctx, append(slices.Clone(config.Command), w.latest.Load().ID), config.Timeout)
	if err == nil {
		w.restarted.Store(true)
		w.registry.Store.Record(w.key, func(stored *state.Target) { stored.Halted = true })
	}
	return err
}

// setProblem uses one subject for all jobs, so that users cannot fill the list.
func (w *jobRun) setProblem(err error) {
	detail := err.Error()
	if errors.Is(err, os.ErrPermission) {
		detail += ": " + host.HowToReadOtherUsers
	}
	w.problem.set(w.registry, problemKey{problemKind(err), "watchdog.jobs"}, detail)
}

func (w *jobRun) clearProblem() { w.problem.clear() }

func (w *jobRun) close() {
	if w.job != nil {
		w.job.Unregister()
	}
	w.runner.Close()
	w.problem.close()
}

// problemEntry is one run's entry in the list of problems.
type problemEntry struct {
	mu     sync.Mutex
	remove func()
	closed bool
}

// set adds the new problem before it removes the old one, so that a problem that continues is logged once.
func (p *problemEntry) set(r *Registry, key problemKey, detail string) {
	p.replace(r.targetProblems.add(r.Problems, key, detail))
}

func (p *problemEntry) clear() { p.replace(nil) }

func (p *problemEntry) replace(remove func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		remove, p.remove = p.remove, remove
	}
	if remove != nil {
		remove()
	}
}

func (p *problemEntry) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.remove != nil && !p.closed {
		p.remove()
	}
	p.closed = true
}
