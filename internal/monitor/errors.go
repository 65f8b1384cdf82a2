package monitor

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

const (
	// kernelRecordWait is how long an error from the driver waits for the kernel's record of
	// it. That record names the process, and has an id that stays the same when it is replayed.
	kernelRecordWait = 25 * time.Millisecond
	// burstGap is the time without errors after which a burst has ended.
	burstGap = 5 * time.Second
)

type burstKey struct{ device, code string }

// burst counts a series of errors with the same device and code. The driver and the
// kernel log may each miss some of them, so the count is the larger of the two.
type burst struct {
	fromKernel, fromDriver, recorded int
	lastAt                           time.Time
	// waiting is true while errors from the driver wait for the kernel's records.
	waiting bool
	// instance is the MIG instance of the driver's unrecorded errors, if they all have the same one.
	instance device.GPUInstance
}

func (m *Monitor) burstOf(err *device.Error) *burst {
	key, now := burstKey{err.DeviceID, err.Code}, time.Now()
	ended := func(_ burstKey, b *burst) bool { return now.Sub(b.lastAt) > burstGap && !b.waiting }
	b := m.bursts[key]
	if b == nil || ended(key, b) {
		maps.DeleteFunc(m.bursts, ended)
		b = &burst{}
		m.bursts[key] = b
	}
	b.lastAt = now
	return b
}

// DeviceError implements [runner.Sink].
func (m *Monitor) DeviceError(err device.Error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.burstOf(&err)
	if b.fromDriver <= b.recorded {
		b.instance = err.GPUInstance
	} else if b.instance != err.GPUInstance {
		b.instance = device.GPUInstance{}
	}
	b.fromDriver++
	if !m.kernelLog.Up {
		m.recordUnmatched(b, err)
	} else if !b.waiting && b.fromDriver > b.recorded {
		b.waiting = true
		time.AfterFunc(kernelRecordWait, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.recordUnmatched(b, err)
		})
	}
}

// recordUnmatched records the driver's errors that the kernel log has not reported.
func (m *Monitor) recordUnmatched(b *burst, err device.Error) {
	b.waiting = false
	if b.fromDriver > b.recorded {
		err.GPUInstance = b.instance
		m.record(&kernellog.Error{CountedError: health.CountedError{Error: err, Count: b.fromDriver - b.recorded}})
		b.recorded = b.fromDriver
	}
}

// RecordKernelError adds an error to its device, unless the driver has reported it already.
func (m *Monitor) RecordKernelError(err *kernellog.Error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if strings.HasPrefix(err.Code, "pcie_") {
		m.recordLoggedPCIe(err)
		return
	}
	if d := m.find(err.DeviceID); d != nil {
		err.DeviceID = d.snapshot.ID
	}
	if !err.Replayed {
		b := m.burstOf(&err.Error)
		if b.fromDriver > b.recorded {
			err.GPUInstance = cmp.Or(err.GPUInstance, b.instance)
		}
		b.fromKernel += err.Count
		err.Count = max(0, b.fromKernel-b.recorded)
		b.recorded += err.Count
	}
	m.record(err)
}

// record also accepts a count of 0: the kernel's record of an error that is counted already may show that it was fatal.
func (m *Monitor) record(err *kernellog.Error) {
	o := &err.CountedError
	d := m.find(o.DeviceID)
	if d == nil && m.settings.Runner.Filter.Excludes(o.DeviceID) {
		return
	}
	e := &event.Event{Error: &o.Error, Count: o.Count, UID: err.UID}
	var history *health.History
	if d != nil {
		e.DeviceLabel = d.label()
		d.attribute(&o.Error)
		if o.Code != kernellog.OutOfMemory {
			history = &d.history
		}
	}
	wasWaiting := history != nil && history.AwaitsContainment()
	m.settings.Assessor.RecordError(o, history)
	change := state.DeviceChange{KernelLog: err.NextSequence}
	if o.Count > 0 {
		change.Events = []*event.Event{e}
	}
	if history == nil {
		m.keepUnclaimed(unclaimedError{*o, err.Device})
		m.settings.Record(change)
		return
	}
	if o.Replayed && o.State == device.StateFailed {
		// An old error counts only if a new read confirms it.
		m.ReadNow(d.backend.description.Name)
	}
	d.updateVerdict(change)
	if !wasWaiting && history.AwaitsContainment() {
		time.AfterFunc(health.ContainmentWait, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			d.history.EndContainmentWait()
			d.updateVerdict(state.DeviceChange{})
		})
	}
}
