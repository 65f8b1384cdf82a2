package monitor

import (
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// maxBatchWait is the longest that one backend's snapshots wait for another's, to be exported in one batch.
const maxBatchWait = 500 * time.Millisecond

// Collection is a set of snapshots, with the state of the backends.
type Collection struct {
	Snapshots []device.Snapshot
	// Scheduled is false for snapshots that came late, or early because of a fault.
	Scheduled bool
	// Backends leaves out those that are absent.
	Backends []BackendState
}

// batch gathers the backends' reports of one scheduled collection.
type batch struct {
	// timer runs while the collection waits for backends.
	timer *time.Timer
	// gathering is true during that wait, and complete is true from then until the collection is taken.
	gathering, complete bool
}

// Ready ticks when there is a collection to take.
func (m *Monitor) Ready() <-chan time.Time { return m.ready }

// Collections signals when a collection starts.
func (m *Monitor) Collections() <-chan struct{} { return m.collections }

// CollectionStarted implements [runner.Sink].
func (m *Monitor) CollectionStarted() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.batch.gathering = true
	if wait := min(m.settings.Runner.Interval/2, maxBatchWait); m.batch.timer == nil {
		m.batch.timer = time.AfterFunc(wait, m.stopWaiting)
	} else {
		m.batch.timer.Reset(wait)
	}
	for _, b := range m.backends {
		b.collectionStarted()
	}
	signal(m.collections)
	if !m.kernelLog.Up {
		signal(m.pcie.countsDue)
	}
	m.signalIfReady()
}

func (m *Monitor) stopWaiting() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range m.backends {
		b.awaited = false
	}
	m.signalIfReady()
}

// signalIfReady ticks Ready if there is something to take, unless a collection is still waiting for a backend.
func (m *Monitor) signalIfReady() {
	if slices.ContainsFunc(m.backends, func(b *trackedBackend) bool { return b.awaited }) {
		return
	}
	if m.batch.gathering {
		m.batch.timer.Stop()
		m.batch.gathering = false
		m.batch.complete = true
	}
	if m.batch.complete || m.hasUntaken() {
		select {
		case m.ready <- time.Now():
		default:
		}
	}
}

func (m *Monitor) hasUntaken() bool {
	for d := range m.devices {
		if d.untaken {
			return true
		}
	}
	return false
}

// Take returns the snapshots that have not been taken before. Only a scheduled collection has Backends.
func (m *Monitor) Take() Collection {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.ready:
	default:
	}
	collection := Collection{Scheduled: m.batch.complete}
	m.batch.complete = false
	for _, b := range m.backends {
		collection.Snapshots = slices.Grow(collection.Snapshots, len(b.devices))
		for _, d := range b.devices {
			if d.untaken {
				d.untaken = false
				collection.Snapshots = append(collection.Snapshots, d.snapshot)
			}
		}
	}
	if collection.Scheduled {
		collection.Backends = m.presentBackends()
	}
	return collection
}

// Latest returns every device's latest snapshot, whether or not it has been taken.
func (m *Monitor) Latest() Collection {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Collection{Snapshots: m.latestSnapshots(), Backends: m.presentBackends()}
}

func (m *Monitor) latestSnapshots() []device.Snapshot {
	count := 0
	for _, b := range m.backends {
		count += len(b.devices)
	}
	snapshots := make([]device.Snapshot, 0, count)
	for d := range m.devices {
		if !d.snapshot.Time.IsZero() {
			snapshots = append(snapshots, d.snapshot)
		}
	}
	return snapshots
}

// Overview is everything that is known about the host's devices.
type Overview struct {
	Snapshots []device.Snapshot
	// Backends includes those that are absent or starting.
	Backends []BackendState
	// StaleAfter is the age by which a snapshot should have been replaced.
	StaleAfter time.Duration
}

// Overview is like [Monitor.Latest], and adds what is needed to know how far to trust the snapshots.
func (m *Monitor) Overview() Overview {
	m.mu.Lock()
	defer m.mu.Unlock()
	overview := Overview{Snapshots: m.latestSnapshots(), Backends: m.allBackends()}
	settings := &m.settings.Runner
	for _, b := range m.backends {
		// A device that is not read is reported as such at the first collection after StaleAfter.
		overview.StaleAfter = max(overview.StaleAfter, settings.StaleAfter()+max(settings.Interval, b.batchDuration))
	}
	return overview
}

// HasGPU reports whether any backend has reported a GPU.
func (m *Monitor) HasGPU() bool {
	return slices.ContainsFunc(m.Latest().Snapshots, func(s device.Snapshot) bool { return s.Kind == device.KindGPU })
}
