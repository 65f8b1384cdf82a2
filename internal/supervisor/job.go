package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// pollMargin is the part of a poll's time that its sources may not use, so that the poll returns before its deadline.
const pollMargin = 500 * time.Millisecond

// Workload is the part of a [Job] that depends on who started its processes. The collector's
// targets implement it for processes that they find, and `devicehealth run` for its own command.
type Workload interface {
	// Poll fills in the state of the processes. An error means that the state is unknown.
	// If it sets Work to WorkUnknown, the progress source does not override that.
	Poll(status *watchdog.Status) error
	// RestartBlocker returns why the workload must not be stopped or started now, or "".
	RestartBlocker() string
	// Stop ends the processes and returns their pids.
	Stop(ctx context.Context) ([]int32, error)
	// Start starts the workload again, after Stop has returned the given pids.
	Start(ctx context.Context, attempt *watchdog.Attempt, stopped []int32) error
}

// JobConfig describes a [Job].
type JobConfig struct {
	// Target is the job's identity, policy and stored state in the watchdog. The job sets its callbacks.
	Target   watchdog.Config
	Workload Workload
	// Restarts is false for a job whose faults are only reported.
	Restarts bool
	// Progress is read at each poll, and a read of HealthCheck that succeeds is a heartbeat. Both may be nil.
	Progress, HealthCheck Source
	// Warn is called once when the processes or the progress have been unreadable for WarnAfter.
	Warn      func(error)
	WarnAfter time.Duration
}

// Job supervises one workload: it polls its processes and sources for the watchdog,
// and stops and starts it when the watchdog asks for a restart.
type Job struct {
	// Target is set by [Job.Watch], before the first call to the workload.
	*watchdog.Target
	config   JobConfig
	watching chan struct{}

	progress, healthCheck *asyncSource
	// cancelReads ends the source reads of the current poll.
	cancelReads atomic.Pointer[context.CancelFunc]

	// Only polls use these fields, and polls never overlap.
	readableAt time.Time
	warned     bool
}

// NewJob returns a job that does nothing until [Job.Watch] is called.
func NewJob(config *JobConfig) *Job {
	return &Job{
		config: *config, watching: make(chan struct{}), readableAt: time.Now(),
		progress: newAsyncSource(config.Progress), healthCheck: newAsyncSource(config.HealthCheck),
	}
}

// Watch registers the job with a watchdog.
func (j *Job) Watch(dog *watchdog.Watchdog) error {
	config := j.config.Target
	config.Status = j.poll
	if j.config.Restarts {
		config.Restart = j.restart
	}
	target, err := dog.Register(config)
	if err != nil {
		return err
	}
	j.Target = target
	close(j.watching)
	return nil
}

// processExited polls at once, without waiting for a slow source in the current poll.
func (j *Job) processExited() {
	<-j.watching
	if cancel := j.cancelReads.Load(); cancel != nil {
		(*cancel)()
	}
	j.Check()
}

// poll is the watchdog's status callback.
func (j *Job) poll(ctx context.Context) (watchdog.Status, error) {
	<-j.watching
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(-pollMargin))
	defer cancel()
	j.cancelReads.Store(&cancel)

	status := watchdog.Status{Silent: true, Work: watchdog.WorkAsSet}
	err := j.config.Workload.Poll(&status)
	problem := err
	if err == nil && (status.Liveness == watchdog.Running || status.Remains) {
		problem = j.readSources(ctx, &status)
	}
	if !errors.Is(ctx.Err(), context.Canceled) && !errors.Is(problem, errDevicesNotRead) {
		j.warnIfUnreadable(problem)
	}
	return status, err
}

// readSources returns the error of the progress source.
func (j *Job) readSources(ctx context.Context, status *watchdog.Status) error {
	j.healthCheck.start(ctx)
	j.progress.start(ctx)
	if j.healthCheck != nil {
		_, err := j.healthCheck.wait(ctx)
		status.Silent = err != nil
	}
	if j.progress == nil {
		return nil
	}
	progress, err := j.progress.wait(ctx)
	status.Progress = progress.Total
	status.HasProgress = !errors.Is(err, errSourceTimeout)
	if err != nil {
		status.Work = watchdog.WorkUnknown
	} else if status.Work != watchdog.WorkUnknown {
		status.Work = progress.Work
	}
	return err
}

// warnIfUnreadable waits before it warns, because a workload that is starting often has not opened its port or its log yet.
func (j *Job) warnIfUnreadable(problem error) {
	switch {
	case problem == nil:
		j.readableAt = time.Now()
		j.warned = false
	case !j.warned && time.Since(j.readableAt) >= j.config.WarnAfter:
		j.warned = true
		j.config.Warn(problem)
	}
}

// restart is the watchdog's restart callback.
func (j *Job) restart(ctx context.Context, attempt *watchdog.Attempt) error {
	workload := j.config.Workload
	if reason := workload.RestartBlocker(); reason != "" {
		return postponed(reason)
	}
	stopped, err := workload.Stop(ctx)
	if err != nil {
		return err
	}
	return workload.Start(ctx, attempt, stopped)
}

func postponed(reason string) error { return fmt.Errorf("%w: %s", watchdog.ErrPostponed, reason) }
