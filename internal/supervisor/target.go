package supervisor

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// target is a [Workload] of the collector, from the configuration or registered through the API.
type target struct {
	registry *Registry
	key      state.Key
	config   *TargetConfig
	// registration is nil for a configured target.
	registration *state.Registration

	job *Job
	// process is nil if the target has no process to follow.
	process *host.Follower
	// ranks is nil for a registered target, whose descendants are not followed.
	ranks  *evidence.RankHistory
	runner command.Runner
	// lastHeartbeat is the time of the last heartbeat, as a duration since the registry was created.
	lastHeartbeat atomic.Int64
	// awaitsShutdown is true while the report of an exit is delayed, in case the host is shutting down.
	awaitsShutdown atomic.Bool

	mu sync.Mutex
	// running is what a job with no process to follow has reported through the API.
	running bool
	endedAt time.Time
	// endObserved is false if the job ended before this collector started. Such an end raises no event.
	endObserved bool
	// exitCode is the exit status that the job reported. It is kept until the job runs again.
	exitCode *int
	// halted is true from a stop whose restart command was postponed until the next process appears.
	// A halted job has not finished.
	halted bool
	// lastProcess is the process that exitCode and halted apply to.
	lastProcess host.Instance
	// exitObservedAt is when a poll found that lastProcess had exited. It is zero while the process runs.
	exitObservedAt time.Time
	// exitStatus is the kernel's record of how lastProcess ended.
	exitStatus    host.ExitStatus
	oomKill       *oomKill
	pendingReport pendingReport
	expiry        *time.Timer
	// endProblem removes the target's problem from the collector's list. It is nil if there is none.
	endProblem func()
	released   bool

	// Only polls use these fields, and polls never overlap.
	// restartsBeforeProcess is the job's count of restarts when lastProcess was found.
	restartsBeforeProcess uint64
	restartsAtLastPoll    uint64
	// exitUnreported is true if the last poll found an exit that may be due to a shutdown.
	exitUnreported   bool
	exitStatusStored bool
	// reportedDevices holds the failed devices that have already faulted the current process.
	reportedDevices map[string]bool
	// awaitsDevices is true for a target with a stored device fault, until the devices have been read.
	awaitsDevices bool
}

func (r *Registry) newTarget(ctx context.Context, config *TargetConfig, stored *state.Target) (*target, error) {
	t := &target{
		registry: r, key: stored.Key, config: config, registration: stored.Registration,
		running: stored.Running, endedAt: stored.Ended, exitCode: stored.ExitCode, halted: stored.Halted, lastProcess: stored.Process,
	}
	if stored.Registration != nil {
		t.config = &registeredConfig
	}
	if len(config.Devices) > 0 {
		t.reportedDevices = map[string]bool{}
	}
	if episode := stored.Memory.Episode; episode != nil && len(config.Devices) > 0 {
		t.awaitsDevices = episode.Fault.Kind == watchdog.FaultDeviceError
	}
	progressSource, err := config.progressSource(ctx)
	if err != nil {
		return nil, err
	}
	healthCheck, err := config.healthCheck(ctx)
	if err != nil {
		return nil, err
	}
	t.job = NewJob(&JobConfig{
		Target:   watchdog.Config{ID: t.key.ID, Scope: t.key.Scope, SlurmJobID: t.slurmJob(), Policy: config.policy(), Memory: stored.Memory, MayEnd: config.Kind == KindJob},
		Workload: t, Restarts: config.Restart.HasValue(), Progress: progressSource, HealthCheck: healthCheck,
		Warn: t.setProblem, WarningEnded: t.clearProblem, WarnAfter: min(config.StartupGrace, time.Minute), Halted: t.recordHalted, OnStall: t.explainStall,
	})
	if selector := config.Process.Get(); selector != nil {
		t.ranks = &evidence.RankHistory{}
		t.process = r.scanner.Follow(selector, config.stops(), t.job.processExited)
	} else if t.registration != nil && t.registration.Process.PID != 0 && stored.Ended.IsZero() {
		t.process = r.Root.FollowInstance(t.registration.Process, t.job.processExited)
	}
	t.recordHeartbeat()

	r.Store.Put(*stored)
	if err := t.job.Watch(r.Watchdog); err != nil {
		r.Store.Delete(t.key)
		t.release()
		return nil, err
	}
	return t, nil
}

func (c *TargetConfig) healthCheck(ctx context.Context) (Source, error) {
	if !c.HTTP.HasValue() {
		return nil, nil
	}
	return progress.NewPage(ctx, c.HTTP.Get())
}

// progressSource returns nil if the target has no progress, or sends it through the API.
func (c *TargetConfig) progressSource(ctx context.Context) (Source, error) {
	switch config := c.Progress.Get(); {
	case config != nil && config.File != "":
		return progress.NewFiles(config.File, config.Match), nil
	case config != nil && config.Prometheus.HasValue():
		return progress.NewPrometheus(ctx, config.Prometheus.Get(), c.StallTimeout)
	default:
		return nil, nil
	}
}

func (t *target) updateStored(update func(*state.Target)) { t.registry.Store.Record(t.key, update) }

func (t *target) close() {
	t.job.Unregister()
	t.release()
}

func (t *target) release() {
	if t.process != nil {
		t.process.Close()
	}
	t.runner.Close()
	t.registry.stallEvidence.Delete(t.key)
	defer t.clearProblem()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.released = true
	if t.expiry != nil {
		t.expiry.Stop()
	}
}
