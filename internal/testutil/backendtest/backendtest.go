// Package backendtest runs a backend under the real runner, and records what it reports.
package backendtest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Settings returns the receiver's default timing, with no initial delay.
func Settings() runner.Settings {
	return runner.Settings{Interval: 10 * time.Second, Timeout: 5 * time.Second, SilentAfter: 30 * time.Second, Named: true}
}

// Recorder is a running runner, and its sink.
type Recorder struct {
	*runner.Runner
	// Log has the runner's log entries.
	Log      *observer.ObservedLogs
	Problems *problem.List
	// Stop ends the runner and waits for it. It is also called when the test ends.
	Stop func()

	started     time.Time
	silentAfter time.Duration

	mu          sync.Mutex
	last        runner.Report
	latest      map[string]health.Observation
	states      map[string]string
	changes     map[string][]string
	errors      []device.Error
	probeEvents []string
	onReport    func()
}

// Run starts a runner with one backend. It fills in the watchdog and the logger.
func Run(tb testing.TB, settings runner.Settings, description *backend.Description, b backend.Backend) *Recorder {
	core, log := observer.New(zap.InfoLevel)
	r := &Recorder{
		Log: log, started: time.Now(), silentAfter: settings.SilentAfter,
		latest: map[string]health.Observation{}, states: map[string]string{}, changes: map[string][]string{},
	}
	settings.Logger = zap.New(core)
	r.Problems = problem.NewList(settings.Logger)
	settings.Problems = r.Problems
	settings.Watchdog = watchdog.New(watchdog.WithJournal(r.journal))
	r.Runner = runner.New(settings, []backend.Instance{{Description: description, Backend: b}}, r)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.Stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		settings.Watchdog.Close()
	})
	tb.Cleanup(r.Stop)
	return r
}

// SleepUntil lets a synctest bubble run until some time after the start, and until everything at that time has happened.
func (r *Recorder) SleepUntil(sinceStart time.Duration) {
	time.Sleep(time.Until(r.started.Add(sinceStart)))
	synctest.Wait()
}

// OnReport sets a function to call before each report is recorded.
func (r *Recorder) OnReport(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onReport = f
}

// CollectionStarted implements [runner.Sink].
func (*Recorder) CollectionStarted() {}

// Report implements [runner.Sink].
func (r *Recorder) Report(report runner.Report) {
	r.mu.Lock()
	onReport := r.onReport
	r.mu.Unlock()
	if onReport != nil {
		onReport()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = report
	for id := range r.states {
		if !slices.ContainsFunc(report.Devices, func(o health.Observation) bool { return o.ID == id }) {
			r.setState(id, "gone")
		}
	}
	for _, o := range report.Devices {
		switch {
		case o.Time.IsZero():
			continue
		case o.Outage.Reason == device.ReasonNone:
			r.setState(o.ID, "ok")
		case o.Outage.Silence >= r.silentAfter:
			r.setState(o.ID, "silent")
		default:
			r.setState(o.ID, o.Outage.Reason.String())
		}
		r.latest[o.ID] = o
	}
}

func (r *Recorder) setState(id, state string) {
	if r.states[id] != state {
		r.states[id] = state
		r.changes[id] = append(r.changes[id], fmt.Sprint(time.Since(r.started).Truncate(time.Second), " ", state))
	}
}

// DeviceError implements [runner.Sink].
func (r *Recorder) DeviceError(err device.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.errors = append(r.errors, err)
}

func (r *Recorder) journal(entry watchdog.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range entry.Events {
		if e.Kind == watchdog.EventFault {
			r.probeEvents = append(r.probeEvents, fmt.Sprintf("%s [%s] %s", e.Fault.Kind, e.Fault.Device, e.Fault.Detail))
		} else {
			r.probeEvents = append(r.probeEvents, e.Kind.String())
		}
	}
}

// Changes lists a device's states, each with the second in which it began, such as "15s unresponsive".
// A state is "ok", the reason of an outage, "silent" after SilentAfter, or "gone" once it is not reported.
func (r *Recorder) Changes(id string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.changes[id])
}

// Latest returns a device's latest observation.
func (r *Recorder) Latest(id string) health.Observation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest[id]
}

// LastReport returns the latest report.
func (r *Recorder) LastReport() runner.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

// IDs lists the devices in the latest report.
func (r *Recorder) IDs() []string {
	var ids []string
	for _, o := range r.LastReport().Devices {
		ids = append(ids, o.ID)
	}
	return ids
}

// Errors returns the errors that the backend has sent.
func (r *Recorder) Errors() []device.Error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.errors)
}

// ProbeEvents lists the watchdog's events about the shared probe.
func (r *Recorder) ProbeEvents() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.probeEvents)
}

// NoProgress is a [backend.Progress] for a test that calls a backend directly.
type NoProgress struct{}

// Answered does nothing.
func (NoProgress) Answered() {}

// Allow does nothing.
func (NoProgress) Allow(time.Duration) {}

// Identified wants every device.
func (NoProgress) Identified(device.Identity, bool) bool { return true }
