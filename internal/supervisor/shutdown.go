package supervisor

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	systemStateMaxAge = 250 * time.Millisecond
	// shutdownWait delays the report of an exit that may be the first sign of a shutdown. A shutdown stops the collector too.
	shutdownWait = 2 * time.Second
)

var errHostShutdown = fmt.Errorf("the host may be shutting down, so %w", errNotKnownYet)

// systemStateCache holds the host's last known state, so that many exits at once cause one query.
type systemStateCache struct {
	mu     sync.Mutex
	state  host.SystemState
	readAt time.Time
	// stopping can be read while a query is in progress.
	stopping atomic.Bool
}

// readSystemState can run a program. Call it only when a workload has ended.
func (r *Registry) readSystemState() host.SystemState {
	cache := &r.systemState
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Since(cache.readAt) < systemStateMaxAge {
		return cache.state
	}
	// systemd stops answering late in a shutdown.
	if state := r.Root.SystemState(); state != host.SystemUnknown || cache.state != host.SystemStopping {
		cache.state = state
	}
	cache.readAt = time.Now()
	cache.stopping.Store(cache.state == host.SystemStopping)
	if cache.state == host.SystemStopping {
		r.Problems.Set(client.ProblemHostShutdown, "host", "the host is shutting down, so targets are neither faulted nor restarted")
	} else {
		r.Problems.Clear(client.ProblemHostShutdown, "host")
	}
	return cache.state
}

// exitMayBeShutdown reports whether a process may have ended because the host is shutting down.
// If that is not certain, the target's next poll is after [shutdownWait].
func (t *target) exitMayBeShutdown(exit host.ExitStatus) bool {
	state := t.registry.readSystemState()
	if state == host.SystemStopping {
		return true
	}
	if state == host.SystemRunning || (!exit.Terminated() && (state == host.SystemNoSign || exit.Signaled)) {
		return false
	}
	t.awaitsShutdown.Store(true)
	time.AfterFunc(shutdownWait, func() {
		t.registry.readSystemState()
		t.awaitsShutdown.Store(false)
		t.job.Check()
	})
	return true
}

// pausedForShutdown reports whether the target must not be polled now.
func (t *target) pausedForShutdown() bool {
	return t.awaitsShutdown.Load() || (t.registry.systemState.stopping.Load() && t.registry.readSystemState() == host.SystemStopping)
}
