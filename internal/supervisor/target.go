package supervisor

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// target is one workload, configured or registered.
type target struct {
	registry *Registry
	key      state.Key
	config   *TargetConfig
	// registration is nil for a configured target.
	registration *state.Registration

	// watched is set once registered is closed. A look can come before that.
	watched    *watchdog.Target
	registered chan struct{}

	process          *host.Follower
	health, progress *probing
	runner           command.Runner
	// interrupt cuts short the look under way, when the process exits.
	interrupt atomic.Pointer[context.CancelFunc]
	heardAt   atomic.Int64

	mu sync.Mutex
	// running is the word of a job with no process to follow.
	running bool
	endedAt time.Time
	// endSeen is false for an end that came before this collector, and is no news.
	endSeen bool
	// exitCode is what a job said of its end. It stands until the job runs again.
	exitCode *int
	// halted is true from a stop whose command was postponed until the next process. A job has not finished then.
	halted bool
	// lastSeen is the process that it would have been said of.
	lastSeen host.Instance
	// exitSeenAt is when that process was found to have exited, and zero while it runs.
	exitSeenAt time.Time
	early      earlyWord
	expiry     *time.Timer

	// Only looks, which come one at a time, use these.
	exit       string
	unreadable bool
	toldOf     map[string]bool
	readAt     time.Time
	// awaitsDevices is true of one that had lost a device before this collector, until the devices have been read.
	awaitsDevices bool
}

func (r *Registry) newTarget(ctx context.Context, config *TargetConfig, kept *state.Target) (*target, error) {
	t := &target{
		registry: r, key: kept.Key, config: config, registration: kept.Registration,
		registered: make(chan struct{}), running: kept.Running, endedAt: kept.Ended, exitCode: kept.ExitCode, lastSeen: kept.Process,
		halted: kept.Halted, readAt: time.Now(), toldOf: map[string]bool{},
	}
	if episode := kept.Memory.Episode; episode != nil && len(config.Devices) > 0 {
		t.awaitsDevices = episode.Fault.Kind == watchdog.FaultDeviceError
	}
	if err := t.openSources(ctx); err != nil {
		return nil, err
	}
	if selector := config.Process.Get(); selector != nil {
		t.process = r.Root.Follow(selector, config.stops(), t.processExited)
	} else if t.registration != nil && t.registration.Process.PID != 0 && kept.Ended.IsZero() {
		t.process = r.Root.FollowInstance(t.registration.Process, t.processExited)
	}

	watch := watchdog.Config{ID: t.key.ID, Scope: t.key.Scope, Status: t.look, Policy: config.policy(), Memory: kept.Memory}
	if config.Restart.HasValue() {
		watch.Restart = t.restart
	}
	r.Store.Put(*kept)
	var err error
	if t.watched, err = r.Watchdog.Register(watch); err != nil {
		r.Store.Delete(t.key)
		t.release()
		return nil, err
	}
	t.heardAt.Store(int64(time.Since(r.began)))
	close(t.registered)
	return t, nil
}

func (t *target) openSources(ctx context.Context) error {
	if config := t.config.HTTP.Get(); config != nil {
		page, err := progress.NewPage(ctx, config)
		if err != nil {
			return err
		}
		t.health = &probing{read: func(ctx context.Context) (progress.Progress, error) { return progress.Progress{}, page.Check(ctx) }}
	}
	switch config := t.config.Progress.Get(); {
	case config == nil:
	case config.File != "":
		t.progress = &probing{read: progress.NewFiles(config.File, config.Match).Read}
	case config.Prometheus.HasValue():
		metrics, err := progress.NewPrometheus(ctx, config.Prometheus.Get())
		if err != nil {
			return err
		}
		t.progress = &probing{read: metrics.Read}
	}
	return nil
}

func (t *target) close() {
	t.watched.Unregister()
	t.release()
}

func (t *target) release() {
	if t.process != nil {
		t.process.Close()
	}
	t.runner.Close()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.expiry != nil {
		t.expiry.Stop()
	}
}

func (t *target) processExited() {
	<-t.registered
	if interrupt := t.interrupt.Load(); interrupt != nil {
		(*interrupt)()
	}
	t.watched.Check()
}
