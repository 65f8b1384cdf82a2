// Package supervisor connects workloads to the watchdog.
//
// A [Job] supervises one workload: it polls its processes and progress, and stops and
// starts it. `devicehealth run` uses one Job directly. The collector uses a [Registry],
// which has a Job for each target in the configuration or registered through the API.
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

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/jobs"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Settings holds the dependencies of a registry.
type Settings struct {
	Root     host.Root
	Watchdog *watchdog.Watchdog
	Store    *state.Store
	Devices  Devices
	Jobs     *jobs.Tracker
	// Explainer may be nil.
	Explainer *evidence.Explainer
	Logger    *zap.Logger
	Problems  *problem.List
	// ReadsKernelLog reports whether the kernel log is being read, so that OOM kills reach [Registry.RecordOOMKill].
	ReadsKernelLog func() bool
}

// Registry holds the collector's targets.
type Registry struct {
	Settings
	config    *Config
	createdAt time.Time
	scanner   *host.Scanner

	mu     sync.RWMutex
	closed bool
	// scopes holds the targets by scope and id. Configured targets have the empty scope.
	scopes     map[string]map[string]*target
	registered int
	// apiUsers holds, by target id, the additional user who may send heartbeats to a configured target.
	apiUsers       map[string]uint32
	targetProblems sharedProblems
	systemState    systemStateCache
	// followed holds the registered targets that may have a pidfd.
	followed      map[*target]struct{}
	openFileLimit func() int

	template template

	rates    *rates
	refusals refusals
	unsaved  unsavedTargets
	// stallEvidence holds a *client.Evidence by target, from the confirmation of a stall until its event.
	stallEvidence sync.Map
}

// NewRegistry returns a registry with no targets until it is started.
func NewRegistry(config *Config, settings Settings) *Registry {
	return &Registry{
		Settings: settings, config: config, createdAt: time.Now(), scanner: settings.Root.NewScanner(),
		scopes: map[string]map[string]*target{}, apiUsers: map[string]uint32{},
		followed: map[*target]struct{}{}, openFileLimit: openFileLimit,
		rates: newRates(config), refusals: refusals{problems: settings.Problems, expiry: map[refusalKey]*time.Timer{}},
	}
}

// Start watches the configured targets, and the registered ones that were stored.
func (r *Registry) Start(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkPySpy()
	storedTargets := map[state.Key]state.Target{}
	for _, stored := range r.Store.Targets() {
		storedTargets[stored.Key] = stored
	}
	for i := range r.config.Targets {
		config := &r.config.Targets[i]
		key := state.Key{ID: config.ID}
		previous := storedTargets[key]
		stored := state.Target{Key: key, Memory: previous.Memory, Running: previous.Running, Process: previous.Process}
		if config.Kind == KindJob {
			stored.ExitCode = previous.ExitCode
			stored.Halted = previous.Halted
		}
		delete(storedTargets, key)
		if err := r.addConfigured(ctx, config, &stored); err != nil {
			return fmt.Errorf("watchdog target %q: %w", config.ID, err)
		}
	}
	for key, stored := range storedTargets {
		if key.Scope == "" && strings.HasPrefix(key.ID, state.RecoveryPrefix) {
			continue
		}
		if key.Scope == "" && strings.HasPrefix(key.ID, jobPrefix) && r.config.Jobs.makesTargets() {
			r.template.remember(r.Store, stored)
		} else if stored.Registration == nil || key.Scope == "" {
			// The target is no longer in the configuration.
			r.Store.Delete(key)
		} else if err := r.restoreRegistered(ctx, stored); err != nil {
			r.Store.Delete(key)
		}
	}
	return nil
}

func (r *Registry) addConfigured(ctx context.Context, config *TargetConfig, stored *state.Target) error {
	apiUser := config.API.User
	if config.progressByAPI() {
		apiUser = cmp.Or(config.Progress.Get().API.Get().User, apiUser)
	}
	if apiUser != "" {
		uid, err := apiUser.ID()
		if err != nil {
			return err
		}
		r.apiUsers[config.ID] = uid
	}
	_, err := r.add(ctx, config, stored)
	return err
}

// restoreRegistered checks the share of open files again, because the limit may have been lowered.
func (r *Registry) restoreRegistered(ctx context.Context, stored state.Target) error {
	if stored.Registration.Process.PID != 0 && stored.Ended.IsZero() {
		if err := r.checkProcessShare(Caller{IsAdmin: true}); err != nil {
			return err
		}
	}
	return r.addRegistered(ctx, &stored)
}

// pollSpacing slows the polls of a user who has many targets. A thousand are polled about 200 times a second in all.
const pollSpacing = 20 * time.Millisecond

// registeredConfig is the configuration that all registered targets share, to save memory. Their timeouts are in their registrations.
var registeredConfig = TargetConfig{Kind: KindJob}

func (r *Registry) addRegistered(ctx context.Context, stored *state.Target) error {
	config := defaultTarget()
	config.ID = stored.ID
	config.Kind = KindJob
	config.StallTimeout = stored.Registration.StallTimeout
	config.HeartbeatTimeout = stored.Registration.HeartbeatTimeout
	config.StartupGrace = stored.Registration.StartupGrace
	// Polls are infrequent, because there may be thousands of registered targets.
	// They only detect a suspended process: the pidfd reports an exit.
	shortest := min(cmp.Or(config.StallTimeout, time.Hour), cmp.Or(config.HeartbeatTimeout, time.Hour))
	config.PollInterval = min(max(shortest/10, time.Second, pollSpacing*time.Duration(len(r.scopes[stored.Scope]))), time.Minute)
	if stored.Registration.Process.PID == 0 {
		// Without a process there is nothing to poll.
		config.PollInterval = time.Hour
	}
	t, err := r.add(ctx, &config, stored)
	if err != nil {
		return err
	}
	r.registered++
	if t.process != nil {
		r.followed[t] = struct{}{}
	}
	t.scheduleExpiry()
	return nil
}

func (r *Registry) add(ctx context.Context, config *TargetConfig, stored *state.Target) (*target, error) {
	t, err := r.newTarget(ctx, config, stored)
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
	delete(r.followed, t)
	delete(r.scopes[t.key.Scope], t.key.ID)
	if len(r.scopes[t.key.Scope]) == 0 {
		delete(r.scopes, t.key.Scope)
	}
}

// PollDeviceTargets polls every target that has devices. Call it when a device's verdict changes.
func (r *Registry) PollDeviceTargets() {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, t := range r.scopes[""] {
		if len(t.config.Devices) > 0 {
			t.job.Check()
		}
	}
}

// PIDs lists the followed processes. The processes of configured targets come first.
func (r *Registry) PIDs() []int32 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var pids []int32
	for _, scope := range slices.Sorted(maps.Keys(r.scopes)) {
		first := len(pids)
		for _, t := range r.scopes[scope] {
			if t.followsProcess() {
				pids = append(pids, t.process.PID())
			}
		}
		slices.Sort(pids[first:])
	}
	return pids
}

// Close stops watching, and leaves the stored state unchanged.
func (r *Registry) Close() {
	r.template.close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.unsaved.save()
	r.refusals.close()
	for _, scope := range r.scopes {
		for _, t := range scope {
			t.close()
		}
	}
}
