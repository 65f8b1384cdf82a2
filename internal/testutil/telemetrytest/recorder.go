// Package telemetrytest records the receiver's metrics and events so that tests can query them, and provides fixtures for the
// host.
package telemetrytest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display/points"
	"github.com/devicehealthreceiver/devicehealthreceiver/tools/measure"
)

// Timeout is how long a test waits for something that must happen. It is long enough for a busy machine, and is not a performance
// limit.
const Timeout = 30 * time.Second

// Host is the id under which the points with no hw.id are recorded.
const Host = ""

// Device holds the data points of one hw.id in one batch. The map keys are series names, as [measure.SeriesName] builds them. A
// process's use of a GPU is recorded under the process, and the GPU's id is part of the series name.
type Device struct {
	Time     time.Time
	Resource map[string]string
	Values   map[string]float64
	Starts   map[string]time.Time
}

// Status returns the device's status.
func (d Device) Status() string { return d.activeValue("device_health.status{", "") }

// State returns the device's verdict.
func (d Device) State() string { return d.activeValue("hw.status{", "unknown") }

// Verdict returns the action and the reason, as in "inspect,power_brake".
func (d Device) Verdict() string {
	for series := range d.Values {
		if rest, ok := strings.CutPrefix(series, "device_health.verdict{"); ok {
			// An error code may lie between the two.
			values := strings.Split(strings.TrimSuffix(rest, "}"), ",")
			return values[0] + "," + values[len(values)-1]
		}
	}
	return ""
}

func (d Device) activeValue(prefix, fallback string) string {
	for series, value := range d.Values {
		if rest, ok := strings.CutPrefix(series, prefix); ok && value == 1 {
			return rest[:strings.IndexAny(rest, ",}")]
		}
	}
	return fallback
}

// Event is one log record.
type Event struct {
	Name, Severity, Body string
	Time, Received       time.Time
	Attributes, Resource map[string]string
}

// Recorder is a consumer of metrics and logs.
type Recorder struct {
	tb      testing.TB
	mu      sync.Mutex
	last    pmetric.Metrics
	devices map[string][]Device
	events  []Event
}

// NewRecorder returns an empty recorder.
func NewRecorder(tb testing.TB) *Recorder { return &Recorder{tb: tb, devices: map[string][]Device{}} }

// Capabilities implements [consumer.Metrics] and [consumer.Logs].
func (*Recorder) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// ConsumeMetrics implements [consumer.Metrics].
func (r *Recorder) ConsumeMetrics(_ context.Context, metrics pmetric.Metrics) error {
	batch := map[string]Device{}
	for _, resource := range metrics.ResourceMetrics().All() {
		for metric, point := range points.All(resource) {
			attributes := stringMap(point.Attributes())
			id := attributes["hw.id"]
			if job, ok := resource.Resource().Attributes().Get("device_health.job.id"); ok {
				id = "job/" + job.AsString()
			} else if pid, ok := resource.Resource().Attributes().Get("process.pid"); ok && !strings.HasPrefix(id, "process-") {
				id = "process-" + pid.AsString()
			} else {
				delete(attributes, "hw.id")
			}
			if _, ok := batch[id]; !ok {
				batch[id] = Device{point.Timestamp().AsTime(), stringMap(resource.Resource().Attributes()), map[string]float64{}, map[string]time.Time{}}
			}
			series := measure.SeriesName(metric.Name(), attributes)
			if _, twice := batch[id].Values[series]; twice {
				r.tb.Errorf("%s of %q appears twice in one batch", series, id)
			}
			batch[id].Values[series] = points.Value(point)
			batch[id].Starts[series] = point.StartTimestamp().AsTime()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = metrics
	for id, d := range batch {
		r.devices[id] = append(r.devices[id], d)
	}
	return nil
}

// ConsumeLogs implements [consumer.Logs].
func (r *Recorder) ConsumeLogs(_ context.Context, logs plog.Logs) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, record := range scope.LogRecords().All() {
				r.events = append(r.events, Event{
					Name: strings.TrimPrefix(record.EventName(), "device_health."), Severity: record.SeverityText(), Body: record.Body().Str(),
					Time: record.Timestamp().AsTime(), Received: time.Now(),
					Attributes: stringMap(record.Attributes()), Resource: stringMap(resource.Resource().Attributes()),
				})
			}
		}
	}
	return nil
}

func stringMap(attributes pcommon.Map) map[string]string {
	result := make(map[string]string, attributes.Len())
	for key, value := range attributes.All() {
		result[key] = value.AsString()
	}
	return result
}

// LastBatch returns the latest batch of metrics, unchanged.
func (r *Recorder) LastBatch() pmetric.Metrics {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

// IDs returns every hw.id that has been recorded, sorted.
func (r *Recorder) IDs() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.devices)), func(id string) bool { return id == Host })
}

// History returns all reports of a device, oldest first.
func (r *Recorder) History(id string) []Device {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.devices[id])
}

// Events returns the events with a name, such as "watchdog.fault". The name "" selects all events.
func (r *Recorder) Events(name string) []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e Event) bool { return name != "" && e.Name != name })
}

// Await waits for the first new report of a device that satisfies a condition, and returns it.
func (r *Recorder) Await(id string, condition func(Device) bool) Device {
	r.tb.Helper()
	seen := len(r.History(id))
	for deadline := time.Now().Add(Timeout); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		for history := r.History(id); seen < len(history); seen++ {
			if condition(history[seen]) {
				return history[seen]
			}
		}
	}
	history := r.History(id)
	require.FailNowf(r.tb, "timed out waiting for a matching report", "device %q, last report %v\nevents %v", id, history[max(0, len(history)-1):], r.Events(""))
	return Device{}
}

// Next waits for count new reports of a device, and returns the last one.
func (r *Recorder) Next(id string, count int) Device {
	r.tb.Helper()
	return r.Await(id, func(Device) bool {
		count--
		return count == 0
	})
}

// AwaitState waits for a new report in which the device has the given verdict.
func (r *Recorder) AwaitState(id, state string) Device {
	r.tb.Helper()
	return r.Await(id, func(d Device) bool { return d.State() == state })
}

// AwaitValue waits for a new report of a device in which a series has the given value.
func (r *Recorder) AwaitValue(id, series string, want float64) Device {
	r.tb.Helper()
	return r.Await(id, func(d Device) bool {
		value, ok := d.Values[series]
		return ok && value == want
	})
}

// AwaitEvents waits until there are at least count events with a name, and returns all of them.
func (r *Recorder) AwaitEvents(name string, count int) []Event {
	r.tb.Helper()
	for deadline := time.Now().Add(Timeout); len(r.Events(name)) < count; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.FailNowf(r.tb, "too few events", "want %d of %q, have %v", count, name, r.Events(""))
		}
	}
	return r.Events(name)
}
