package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// pollMargin is the part of a poll's time that its sources may not use, so that the poll returns before its deadline.
	pollMargin = 500 * time.Millisecond
	// minSourceWait is the least time that a poll waits for its sources. Otherwise it waits for one poll interval.
	minSourceWait = 250 * time.Millisecond
	frozenAfter   = time.Second
)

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
	// Warn is called once when the processes or the progress have been unreadable for WarnAfter. It is called
	// without that wait for a limit, a missing right or a hung file system. WarningEnded may be nil.
	Warn         func(error)
	WarningEnded func()
	WarnAfter    time.Duration
	// Halted, if set, is called when processes were stopped but their start is postponed.
	Halted func()
	// OnStall, if set, is called by the poll that confirms a stall: before the fault is reported, and again before each
	// restart. It must return when the context ends.
	OnStall func(context.Context)
}

// Job supervises one workload: it polls its processes and sources for the watchdog,
// and stops and starts it when the watchdog asks for a restart.
type Job struct {
	// Target is set by [Job.Watch], before the first call to the workload.
	*watchdog.Target
	// unregistered is nil after Watch, to save memory.
	unregistered *watchdog.Config
	watching     chan struct{}
	workload     Workload
	halted       func()
	onStall      func(context.Context)
	pollInterval time.Duration

	progress, healthCheck *asyncSource
	// cancelReads ends the source reads of the current poll.
	cancelReads atomic.Pointer[context.CancelFunc]
	// livenessUnknown is true if the last poll could not tell whether the workload runs.
	livenessUnknown atomic.Bool
	// restartProblem is the limit or the missing right that kept the last restart from being carried out.
	restartProblem atomic.Pointer[error]

	// Only polls use these fields, and polls never overlap.
	warning warning
	retry   *time.Timer
	// lastTotal is the progress that the last finished read found.
	lastTotal uint64
}

// NewJob returns a job that does nothing until [Job.Watch] is called.
func NewJob(config *JobConfig) *Job {
	j := &Job{
		unregistered: new(config.Target), watching: make(chan struct{}),
		workload: config.Workload, halted: config.Halted, onStall: config.OnStall, pollInterval: config.Target.Policy.PollInterval,
		progress: newAsyncSource(config.Progress), healthCheck: newAsyncSource(config.HealthCheck),
		warning: warning{warn: config.Warn, ended: config.WarningEnded, after: config.WarnAfter, readableAt: time.Now()},
	}
	j.unregistered.Status = j.poll
	j.unregistered.Policy.AwaitStatus = true
	if config.Restarts {
		j.unregistered.Restart = j.restart
	}
	return j
}

// Watch registers the job with a watchdog.
func (j *Job) Watch(dog *watchdog.Watchdog) error {
	target, err := dog.Register(*j.unregistered)
	if err != nil {
		return err
	}
	j.Target = target
	j.unregistered = nil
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
	// The job would otherwise keep both contexts until its next poll.
	defer j.cancelReads.Store(nil)

	status := watchdog.Status{Silent: true, Work: watchdog.WorkAsSet}
	pollErr := j.workload.Poll(&status)
	err := pollErr
	if _, usable := errors.AsType[partialError](err); usable {
		err = nil
	}
	j.livenessUnknown.Store(status.LivenessUnknown)
	var healthErr, progressErr error
	if err == nil && (status.Liveness == watchdog.Running || status.Remains) {
		healthErr, progressErr = j.readSources(ctx, &status)
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		j.warning.update(pollErr, healthErr, progressErr, j.currentRestartProblem())
	}
	if pollErr != nil {
		j.retrySoon()
	}
	if err == nil {
		j.callOnStall(&status, deadline)
	}
	return status, err
}

// callOnStall has a deadline of its own, because a slow source may have used up that of the reads.
func (j *Job) callOnStall(status *watchdog.Status, pollDeadline time.Time) {
	advanced := status.HasProgress && status.Progress != j.lastTotal
	if status.HasProgress {
		j.lastTotal = status.Progress
	}
	hasWork := status.Work == watchdog.WorkPending || status.Work == watchdog.WorkAsSet
	if j.onStall == nil || advanced || !hasWork || status.Liveness != watchdog.Running || !j.StallDue() {
		return
	}
	ctx, cancel := context.WithDeadline(context.Background(), pollDeadline.Add(-pollMargin/2))
	defer cancel()
	j.onStall(ctx)
}

// retrySoon keeps a job with a long poll interval from staying unknown for that long.
func (j *Job) retrySoon() {
	if j.pollInterval <= maxPollInterval {
		return
	}
	if j.retry != nil {
		j.retry.Stop()
	}
	j.retry = time.AfterFunc(maxPollInterval, j.Check)
}

// readSources returns an error for each source that gave no evidence. A health check that fails is evidence.
func (j *Job) readSources(ctx context.Context, status *watchdog.Status) (healthErr, progressErr error) {
	deadline, _ := ctx.Deadline()
	j.healthCheck.start(deadline)
	j.progress.start(deadline)
	ctx, cancel := context.WithTimeout(ctx, max(j.pollInterval, minSourceWait))
	defer cancel()
	if j.healthCheck != nil {
		err := j.healthCheck.wait(ctx).err
		status.Silent = err != nil
		if host.IsOwnProblem(err) {
			status.HeartbeatUnknown = true
			healthErr = err
		} else if err != nil && wasFrozen(ctx) {
			status.HeartbeatUnknown = true
		}
	}
	if j.progress == nil {
		return healthErr, nil
	}
	result := j.progress.wait(ctx)
	status.Progress = result.progress.Total
	status.HasProgress = result.finished
	if !result.finished {
		status.Work = watchdog.WorkUnknown
	} else if status.Work != watchdog.WorkUnknown {
		status.Work = result.progress.Work
	}
	if result.err != nil && wasFrozen(ctx) {
		return healthErr, errNotKnownYet
	}
	return healthErr, result.err
}

// wasFrozen reports whether a wait has lasted so far past its deadline that this process cannot have been running.
func wasFrozen(wait context.Context) bool {
	deadline, _ := wait.Deadline()
	return time.Since(deadline) > frozenAfter
}

func (j *Job) currentRestartProblem() error {
	if j.restartProblem.Load() != nil && j.Stats().Fault == nil {
		j.restartProblem.Store(nil)
	}
	if problem := j.restartProblem.Load(); problem != nil {
		return *problem
	}
	return nil
}

// restart is the watchdog's restart callback. A failure due to this process's limits or rights is not an attempt.
func (j *Job) restart(ctx context.Context, attempt *watchdog.Attempt) error {
	workload := j.workload
	if j.livenessUnknown.Load() {
		return postponed("it is unknown whether the process is running")
	}
	if reason := workload.RestartBlocker(); reason != "" {
		return postponed(reason)
	}
	stopped, err := workload.Stop(ctx)
	if err == nil {
		err = workload.Start(ctx, attempt, stopped)
	}
	if !host.IsOwnProblem(err) {
		j.restartProblem.Store(nil)
		return err
	}
	j.restartProblem.Store(new(fmt.Errorf("cannot restart the workload: %w", err)))
	if len(stopped) > 0 && j.halted != nil {
		j.halted()
	}
	return postponed(withLimit(err).Error())
}

func postponed(reason string) error { return fmt.Errorf("%w: %s", watchdog.ErrPostponed, reason) }
