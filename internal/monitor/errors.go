package monitor

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

const (
	// twinWait is how long an error from NVML waits for the kernel's record of it,
	// which names the process and has an id that a replay would repeat.
	twinWait = 25 * time.Millisecond
	// burstGap is the quiet after which the two sources' counts of an error start afresh.
	burstGap = 5 * time.Second
)

type burstKey struct{ device, code string }

// burst merges two sources that each tell of some or all of a run of like errors.
// There were as many as the one that told of more.
type burst struct {
	kernel, nvml, recorded int
	lastAt                 time.Time
	// waiting is true while NVML's surplus waits for the kernel.
	waiting bool
	// instance is the one that all of that surplus is of.
	instance device.GPUInstance
}

func (m *Monitor) burstOf(err *device.Error) *burst {
	key, now := burstKey{err.DeviceID, err.Code}, time.Now()
	over := func(_ burstKey, b *burst) bool { return now.Sub(b.lastAt) > burstGap && !b.waiting }
	b := m.bursts[key]
	if b == nil || over(key, b) {
		maps.DeleteFunc(m.bursts, over)
		b = &burst{}
		m.bursts[key] = b
	}
	b.lastAt = now
	return b
}

// Error implements [backend.Sink].
func (s *source) Error(err device.Error) {
	m := s.monitor
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.burstOf(&err)
	if b.nvml <= b.recorded {
		b.instance = err.GPUInstance
	} else if b.instance != err.GPUInstance {
		b.instance = device.GPUInstance{}
	}
	recordSurplus := func() {
		if b.waiting = false; b.nvml > b.recorded {
			err.GPUInstance = b.instance
			m.record(&health.Occurrence{Error: err, Count: b.nvml - b.recorded}, "", 0)
			b.recorded = b.nvml
		}
	}
	if b.nvml++; m.kernel != backend.Up {
		recordSurplus()
	} else if !b.waiting && b.nvml > b.recorded {
		b.waiting = true
		time.AfterFunc(twinWait, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			recordSurplus()
		})
	}
}

// KernelError is an error from the kernel log. Its device is a PCI address or an id.
type KernelError struct {
	health.Occurrence
	// UID is the same whenever this record is read, and Next is the sequence number after it.
	UID  string
	Next uint64
}

// RecordKernelError adds an error to its device, unless NVML has told of it already.
func (m *Monitor) RecordKernelError(err *KernelError) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if d := m.find(err.DeviceID); d != nil {
		err.DeviceID = d.snapshot.ID
	}
	if !err.Replayed {
		b := m.burstOf(&err.Error)
		if b.nvml > b.recorded {
			err.GPUInstance = cmp.Or(err.GPUInstance, b.instance)
		}
		b.kernel += err.Count
		err.Count = max(0, b.kernel-b.recorded)
		b.recorded += err.Count
	}
	m.record(&err.Occurrence, err.UID, err.Next)
}

// record also takes a count of 0, from a twin that may know more of how grave the error was.
func (m *Monitor) record(o *health.Occurrence, uid string, next uint64) {
	var history *health.History
	d := m.find(o.DeviceID)
	if d == nil && m.unwantedName(o.DeviceID) {
		return
	}
	if d != nil {
		d.attribute(&o.Error)
	}
	if d != nil && o.Code != kernellog.OutOfMemory {
		history = &d.history
	}
	m.settings.Assessor.Record(o, history)
	change := state.DeviceChange{KernelLog: next}
	if o.Count > 0 {
		change.Events = []*event.Event{{Error: &o.Error, Count: o.Count, UID: uid}}
	}
	if history == nil {
		m.keepUnclaimed(o)
		m.settings.Record(change)
		return
	}
	if o.Replayed && o.State == device.StateFailed {
		// Only a live read can agree with it.
		signal(d.source.due)
	}
	d.rejudge(change)
}

func (m *Monitor) keepUnclaimed(o *health.Occurrence) {
	same := func(kept health.Occurrence) bool {
		return kept.DeviceID == o.DeviceID && kept.Code == o.Code && kept.Replayed == o.Replayed && kept.Fatal == o.Fatal
	}
	if o.State != device.StateOK && !m.allListed() && !slices.ContainsFunc(m.unclaimed, same) {
		m.unclaimed = append(m.unclaimed, *o)
	}
}

// claim gives a device the errors that came before it was known. They have been events already.
func (m *Monitor) claim(identity *device.Identity, history *health.History) {
	m.unclaimed = slices.DeleteFunc(m.unclaimed, func(o health.Occurrence) bool {
		if !strings.EqualFold(o.DeviceID, identity.PCIAddress) {
			return false
		}
		o.DeviceID = identity.ID
		m.settings.Assessor.Record(&o, history)
		return true
	})
}

// SetKernelLog says whether the kernel log is being read.
func (m *Monitor) SetKernelLog(presence backend.Presence) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kernel = presence
}

// Known is closed once every backend has said what devices it has, or why it cannot.
func (m *Monitor) Known() <-chan struct{} { return m.known }

func (m *Monitor) noteKnown() {
	select {
	case <-m.known:
	default:
		if m.allListed() {
			close(m.known)
			m.warnOfIdlePatterns()
		}
	}
}

func (m *Monitor) allListed() bool {
	return !slices.ContainsFunc(m.sources, func(s *source) bool { return !s.listed })
}

// ReadsKernelLog reports whether the kernel log is being read.
func (m *Monitor) ReadsKernelLog() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.kernel == backend.Up
}
