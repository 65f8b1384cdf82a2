// Package supervisor puts real workloads under the watchdog: those in the
// configuration, and those that register through the API.
package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Settings is what a registry works with.
type Settings struct {
	Root     host.Root
	Watchdog *watchdog.Watchdog
	Store    *state.Store
	Devices  Devices
	Logger   *zap.Logger
	// ReadsKernelLog reports whether [Registry.KilledForMemory] can be expected.
	ReadsKernelLog func() bool
}

// Registry holds the workloads.
type Registry struct {
	Settings
	config *Config
	began  time.Time

	mu     sync.RWMutex
	closed bool
	// scopes holds the targets by scope and id. The configured ones have the empty scope.
	scopes     map[string]map[string]*target
	registered int
	// feeders holds the one other user who may feed a configured target.
	feeders map[string]uint32
	kills   kills
}

// NewRegistry returns a registry with no targets until it is started.
func NewRegistry(config *Config, settings Settings) *Registry {
	return &Registry{Settings: settings, config: config, began: time.Now(), scopes: map[string]map[string]*target{}, feeders: map[string]uint32{}}
}

// Start watches the configured targets, and the registered ones that were stored.
func (r *Registry) Start(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	stored := map[state.Key]state.Target{}
	for _, kept := range r.Store.Targets() {
		stored[kept.Key] = kept
	}
	for i := range r.config.Targets {
		config := &r.config.Targets[i]
		key := state.Key{ID: config.ID}
		kept := state.Target{Key: key, Memory: stored[key].Memory, Running: stored[key].Running, Process: stored[key].Process}
		if config.Kind == KindJob {
			kept.ExitCode, kept.Halted = stored[key].ExitCode, stored[key].Halted
		}
		delete(stored, key)
		if err := r.addConfigured(ctx, config, &kept); err != nil {
			return fmt.Errorf("watchdog target %q: %w", config.ID, err)
		}
	}
	for key, kept := range stored {
		if key.Scope == "" && strings.HasPrefix(key.ID, state.RecoveryPrefix) {
			continue
		}
		if kept.Registration == nil || key.Scope == "" || r.addRegistered(ctx, &kept) != nil {
			r.Store.Delete(key)
		}
	}
	return nil
}

func (r *Registry) addConfigured(ctx context.Context, config *TargetConfig, kept *state.Target) (err error) {
	feeder := config.API.User
	if config.progressByAPI() {
		feeder = cmp.Or(config.Progress.Get().API.Get().User, feeder)
	}
	if feeder != "" {
		if r.feeders[config.ID], err = feeder.ID(); err != nil {
			return err
		}
	}
	_, err = r.add(ctx, config, kept)
	return err
}

func (r *Registry) addRegistered(ctx context.Context, kept *state.Target) error {
	config := defaultTarget()
	config.ID, config.Kind = kept.ID, KindJob
	config.StallTimeout, config.HeartbeatTimeout = kept.Registration.StallTimeout, kept.Registration.HeartbeatTimeout
	config.StartupGrace = kept.Registration.StartupGrace
	// There may be thousands, and a look is only for a stop: an exit comes by itself.
	shortest := min(cmp.Or(config.StallTimeout, time.Hour), cmp.Or(config.HeartbeatTimeout, time.Hour))
	config.PollInterval = min(max(shortest/10, time.Second), time.Minute)
	if kept.Registration.Process.PID == 0 {
		// There is nothing to look at but what it sends.
		config.PollInterval = time.Hour
	}
	t, err := r.add(ctx, &config, kept)
	if err == nil {
		r.registered++
		t.scheduleExpiry()
	}
	return err
}

func (r *Registry) add(ctx context.Context, config *TargetConfig, kept *state.Target) (*target, error) {
	t, err := r.newTarget(ctx, config, kept)
	if err != nil {
		return nil, err
	}
	if r.scopes[t.key.Scope] == nil {
		r.scopes[t.key.Scope] = map[string]*target{}
	}
	r.scopes[t.key.Scope][t.key.ID] = t
	return t, nil
}

func (r *Registry) expire(t *target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed && r.scopes[t.key.Scope][t.key.ID] == t {
		r.remove(t)
	}
}

func (r *Registry) remove(t *target) {
	t.close()
	r.Store.Delete(t.key)
	r.registered--
	if delete(r.scopes[t.key.Scope], t.key.ID); len(r.scopes[t.key.Scope]) == 0 {
		delete(r.scopes, t.key.Scope)
	}
}

// Reconsider has each target that names its devices look again, after a verdict has changed.
func (r *Registry) Reconsider() {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, t := range r.scopes[""] {
		if len(t.config.Devices) > 0 {
			t.watched.Check()
		}
	}
}

// PIDs lists the processes that are being followed, those of configured targets first.
func (r *Registry) PIDs() []int32 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var pids []int32
	for _, scope := range slices.Sorted(maps.Keys(r.scopes)) {
		first := len(pids)
		for _, t := range r.scopes[scope] {
			if t.process != nil && t.process.PID() != 0 {
				pids = append(pids, t.process.PID())
			}
		}
		slices.Sort(pids[first:])
	}
	return pids
}

// Close stops watching, and leaves the stored state as it is.
func (r *Registry) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, scope := range r.scopes {
		for _, t := range scope {
			t.close()
		}
	}
}
