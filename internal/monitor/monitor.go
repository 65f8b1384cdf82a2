// Package monitor reads the backends once per interval, has each device judged,
// announces changes at once, and keeps the snapshots until they are taken.
package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/workloads"
)

// maxWindow is the longest that one backend's snapshots wait for another's, so
// that they can leave in one batch.
const maxWindow = 500 * time.Millisecond

// Settings configures a monitor.
type Settings struct {
	Interval, InitialDelay, Timeout time.Duration

	Assessor *health.Assessor
	Filter   Filter
	// Tenants may be nil.
	Tenants *workloads.Tenants
	// Remembered is what was stored of each device.
	Remembered map[string]state.Device
	// Record stores a change and sends its events. It must not block.
	Record func(state.DeviceChange)
	Logger *zap.Logger
}

// Collection is what has been read since the last one was taken.
type Collection struct {
	Snapshots []device.Snapshot
	// Scheduled is false for snapshots that came late, or early because of a fault.
	Scheduled bool
	// Backends is set on a scheduled collection.
	Backends []BackendState
}

// BackendState says whether a backend can see its devices.
type BackendState struct {
	Backend device.Backend
	Up      bool
	// Problem is why it is not up.
	Problem device.Reason
}

// Monitor runs backends.
type Monitor struct {
	settings   Settings
	ready      chan time.Time
	kubeletDue chan struct{}
	unwanted   unwanted

	mu      sync.Mutex
	sources []*source
	// window is running while a scheduled collection waits for backends.
	window    *time.Timer
	gathering bool
	scheduled bool
	// kernel is the kernel log's presence.
	kernel  backend.Presence
	kubelet standing
	// openCL holds what only OpenCL knows of the devices of other backends, by their ids.
	openCL map[string]device.Readings
	bursts map[burstKey]*burst
	// unclaimed is the grave errors of devices that a slow backend has yet to name, one of each.
	unclaimed []health.Occurrence
	// known is closed once every backend has said what devices it has.
	known chan struct{}

	verdicts chan struct{}
	// running is the context of Run, for the work that the monitor begins itself.
	running context.Context
}

// New returns a monitor with no backends.
func New(settings Settings) *Monitor {
	return &Monitor{
		settings: settings, ready: make(chan time.Time, 1), bursts: map[burstKey]*burst{}, openCL: map[string]device.Readings{},
		unwanted: unwanted{byID: map[string]device.Identity{}}, kubeletDue: make(chan struct{}, 1), known: make(chan struct{}), verdicts: make(chan struct{}, 1),
	}
}

// Add gives the monitor a backend. It must come before Run.
func (m *Monitor) Add(name device.Backend, b backend.Backend) {
	m.sources = append(m.sources, &source{monitor: m, name: name, backend: b, due: make(chan struct{}, 1)})
}

// Ready ticks when there is a collection to take.
func (m *Monitor) Ready() <-chan time.Time { return m.ready }

// Run reads the backends until the context ends, and returns when they have stopped.
func (m *Monitor) Run(ctx context.Context) {
	m.mu.Lock()
	m.running = ctx
	m.noteKnown()
	m.mu.Unlock()
	var backends sync.WaitGroup
	defer backends.Wait()
	for _, s := range m.sources {
		backends.Go(func() { s.backend.Run(ctx, s.due, s) })
	}
	if tenants := m.settings.Tenants; tenants != nil {
		backends.Go(func() { tenants.FollowKubelet(ctx, m.kubeletDue, m.settings.Timeout, m.setKubelet) })
	}
	select {
	case <-time.After(m.settings.InitialDelay):
	case <-ctx.Done():
		return
	}
	ticker := time.NewTicker(m.settings.Interval)
	defer ticker.Stop()
	for {
		m.collect(time.Now())
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Monitor) setKubelet(presence backend.Presence, problem backend.Outage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kubelet.set(m.settings.Logger, device.BackendKubelet, presence, problem)
}

func (m *Monitor) collect(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gathering = true
	// Set after the backends have woken a thread, the timer would have to wake that again.
	if wait := min(m.settings.Interval/2, maxWindow); m.window == nil {
		m.window = time.AfterFunc(wait, m.windowEnded)
	} else {
		m.window.Reset(wait)
	}
	for _, s := range m.sources {
		s.ask(now)
	}
	signal(m.kubeletDue)
	m.release()
}

func (m *Monitor) windowEnded() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.sources {
		s.awaited = false
	}
	m.release()
}

// release says that there is a collection to take, unless one is still being gathered.
func (m *Monitor) release() {
	if slices.ContainsFunc(m.sources, func(s *source) bool { return s.awaited }) {
		return
	}
	if m.gathering {
		m.window.Stop()
		m.gathering, m.scheduled = false, true
	}
	if m.scheduled || slices.ContainsFunc(m.sources, (*source).hasNews) {
		select {
		case m.ready <- time.Now():
		default:
		}
	}
}

// Take returns each device's latest snapshot that has not been taken before.
func (m *Monitor) Take() Collection {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.ready:
	default:
	}
	collection := Collection{Scheduled: m.scheduled}
	m.scheduled = false
	for _, s := range m.sources {
		collection.Snapshots = s.appendNews(collection.Snapshots)
	}
	if collection.Scheduled {
		collection.Backends = m.backendStates()
	}
	return collection
}
