package supervisor

import (
	"context"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/jobs"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// jobPrefix begins the id of a job's target.
	jobPrefix = "job/"
	// The attempts of a job that has ended are kept, because a requeued job returns with the same id.
	endedJobRetention = 7 * 24 * time.Hour
	maxEndedJobs      = 1000
)

// template holds the jobs that watchdog.jobs applies to.
type template struct {
	mu     sync.Mutex
	closed bool
	runs   map[uint64]*jobRun
	// remembered holds the stored state of the jobs that have no target now.
	remembered map[state.Key]state.Target
}

// SetJobs gives the registry the jobs after each collection. It does not block.
func (r *Registry) SetJobs(current []jobs.Job) {
	t, config := &r.template, &r.config.Jobs
	if !config.makesTargets() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	runs := make(map[uint64]*jobRun, len(current))
	for i := range current {
		job := &current[i]
		if !config.selects(job.Kind) || job.NamedByUser {
			continue
		}
		run := t.runs[job.Run]
		if run == nil {
			run = &jobRun{registry: r, key: state.Key{ID: jobPrefix + job.ID}, activity: r.Jobs.NewActivity(config.Match)}
		}
		run.latest.Store(job)
		runs[job.Run] = run
		if run.job == nil && !run.searching {
			run.searching = true
			go t.searchOutput(run)
		}
	}
	for number, run := range t.runs {
		if runs[number] == nil && !t.end(run) {
			runs[number] = run
		}
	}
	t.runs = runs
}

// searchOutput makes a job a target once its output has matched. Any other job could never show progress.
func (t *template) searchOutput(run *jobRun) {
	ctx, cancel := context.WithTimeout(context.Background(), maxPollInterval)
	defer cancel()
	sample, err := run.activity.Read(ctx, run.latest.Load())
	t.mu.Lock()
	defer t.mu.Unlock()
	run.searching = false
	if t.closed || run.ended.Load() {
		return
	}
	if host.IsOwnProblem(err) {
		run.setProblem(withLimit(err))
	} else {
		run.clearProblem()
	}
	before := t.remembered[run.key]
	if sample.Oldest.PID == 0 || (sample.Lines == 0 && before.Process != sample.Oldest) {
		return
	}
	if before.Process != sample.Oldest {
		before = state.Target{Key: run.key, Memory: watchdog.Memory{Attempts: before.Memory.Attempts}, Process: sample.Oldest}
	}
	// The id may still belong to the job's previous run. The next collection tries again.
	if run.watch(before) == nil {
		delete(t.remembered, run.key)
	}
}

// end reports whether a run that has ended is removed. Its target first has to send its last event.
func (t *template) end(run *jobRun) bool {
	run.ended.Store(true)
	if run.job == nil {
		run.close()
		return true
	}
	stats := run.job.Stats()
	if stats.State != watchdog.StateFinished && stats.State != watchdog.StateFailed {
		run.job.Check()
		return false
	}
	run.close()
	if store := run.registry.Store; stats.Attempts == 0 {
		store.Delete(run.key)
	} else {
		t.remember(store, state.Target{Key: run.key, Memory: watchdog.Memory{Attempts: stats.Attempts}})
	}
	return true
}

// remember stores the state of a job that has no target, and forgets the jobs that are too old or too many.
func (t *template) remember(store *state.Store, stored state.Target) {
	if t.remembered == nil {
		t.remembered = map[state.Key]state.Target{}
	}
	if stored.Ended.IsZero() {
		stored.Ended = time.Now()
	}
	t.remembered[stored.Key] = stored
	store.Put(stored)
	oldest := stored
	for _, other := range t.remembered {
		if other.Ended.Before(oldest.Ended) {
			oldest = other
		}
	}
	if len(t.remembered) > maxEndedJobs || time.Since(oldest.Ended) > endedJobRetention {
		delete(t.remembered, oldest.Key)
		store.Delete(oldest.Key)
	}
}

func (t *template) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for _, run := range t.runs {
		run.close()
	}
}
