package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// extraReadGap limits the reads that errors cause, so that a storm of errors costs little.
const extraReadGap = time.Second

// worker runs one backend.
type worker struct {
	settings    *Settings
	description *backend.Description
	backend     backend.Backend
	// probe is nil unless the backend has a shared probe.
	probe backend.ProbeBackend
	sink  Sink

	readDue, reportDue chan struct{}
	// timer wakes deadlineLoop.
	timer *time.Timer
	// reporting keeps the reports in order. It is taken before mu.
	reporting sync.Mutex

	mu    sync.Mutex
	clock clock
	// stepDue is when the clock must next be read. It is zero while nothing is being timed.
	stepDue time.Time
	calls   map[*call]struct{}
	devices devices
	status  status
	batches batches

	// collecting is false until the first collection. Reads before it only start the
	// probe and take the first values of counters, and are not reported.
	collecting bool
	// reading is true during a read, and readAwaited is true if a report will follow it.
	reading, readAwaited bool
	// suspended is true during a pause and once stopped is true. No call starts then.
	suspended, stopped bool
	// extraReadDue is zero unless a call of ReadSoon is waiting for its read.
	lastExtraRead, extraReadDue time.Time
}

func newWorker(settings *Settings, instance backend.Instance, sink Sink) *worker {
	w := &worker{
		settings: settings, description: instance.Description, backend: instance.Backend, sink: sink,
		readDue: make(chan struct{}, 1), reportDue: make(chan struct{}, 1), timer: time.NewTimer(time.Hour),
		clock: newClock(settings.Timeout), calls: map[*call]struct{}{}, devices: newDevices(instance, settings.FailedBefore),
		// readLoop starts with a read.
		reading: true,
	}
	w.timer.Stop()
	w.probe, _ = instance.Backend.(backend.ProbeBackend)
	if notifier, ok := instance.Backend.(backend.Notifier); ok {
		notifier.Notify(w)
	}
	return w
}

// collect starts a scheduled read. If the last one has not ended, it reports what is known so far.
func (w *worker) collect() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.collecting = true
	clear(w.devices.reportedOutages)
	if w.reading && w.readAwaited {
		signal(w.reportDue)
		return
	}
	w.readAwaited = true
	signal(w.readDue)
}

// DeviceError implements [backend.Listener].
func (w *worker) DeviceError(err device.Error) { w.sink.DeviceError(err) }

// ReadNow implements [backend.Listener].
func (w *worker) ReadNow() { signal(w.readDue) }

// ReadSoon implements [backend.Listener].
func (w *worker) ReadSoon() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.extraReadDue.IsZero() {
		w.extraReadDue = time.Now().Add(max(0, extraReadGap-time.Since(w.lastExtraRead)))
		w.setTimer()
	}
}

// readLoop is the only goroutine that calls [backend.Backend.Read].
func (w *worker) readLoop(ctx context.Context) {
	w.read(false)
	for {
		select {
		case <-w.readDue:
		case <-ctx.Done():
			return
		}
		w.mu.Lock()
		reported := w.collecting
		w.reading = true
		w.readAwaited = reported
		w.mu.Unlock()
		w.read(reported)
	}
}

// read lists the devices, reads those in slots, and reports.
func (w *worker) read(reported bool) {
	queries := w.takePIDQueries()
	if w.list() {
		if w.probe == nil {
			w.readSlotsConcurrently()
		} else if reported || len(queries) > 0 {
			w.readBatch(queries)
		}
	}
	for _, query := range queries {
		close(query)
	}

	w.mu.Lock()
	w.reading = false
	if !reported {
		w.devices.dropReadings()
	}
	w.startBusCheck()
	w.setTimer()
	w.mu.Unlock()
	if reported {
		w.report()
	}
}

// list calls [backend.Backend.Read], unless it must wait, and reports whether that worked.
func (w *worker) list() bool {
	w.mu.Lock()
	var c *call
	if !w.batches.restarting && !time.Now().Before(w.status.retryAt) {
		clear(w.devices.reportedOutages)
		c = w.startCall(callList, nil)
	}
	w.mu.Unlock()
	if c == nil {
		return false
	}
	result, err := w.backend.Read(c.ctx, c)

	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !w.endCall(c):
		return false
	case err != nil:
		w.backendFailed(c, asFailure(err))
		return false
	}
	w.backendWorked(c, &result)
	w.devices.update(&result)
	return true
}

// slotAnswered stores the result of a read that ended in time.
func (w *worker) slotAnswered(c *call, reading *backend.Reading) {
	s := c.slot
	s.answered = true
	s.hidden = reading.Hidden && !s.identified
	switch {
	case s.hidden:
		s.clearOutage()
	case reading.Device.Outage.Reason != device.ReasonNone:
		w.slotFailed(s, reading.Device.Outage, c.startedAt)
	default:
		s.clearOutage()
		s.unreported = reading
	}
	w.status.answered = true
}

func asFailure(err error) *backend.Failure {
	if failure, ok := errors.AsType[*backend.Failure](err); ok {
		return failure
	}
	return backend.NotRead(err)
}
