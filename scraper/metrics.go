// Package scraper converts snapshots, watchdog state and events to OpenTelemetry metrics and logs.
package scraper

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Source provides the data that has already been read.
type Source interface {
	Take() monitor.Collection
	// WatchdogStats returns the totals of all targets, and the few targets that are sent with the devices.
	WatchdogStats() (watchdog.Stats, []watchdog.TargetStats)
	Jobs() []client.Job
	DroppedEvents() uint64
	Problems() []client.Problem
}

// Metrics is a scraperhelper scraper. It reads no hardware and never fails: a device fault is reported as data,
// not as a scrape error.
type Metrics struct {
	component.StartFunc
	component.ShutdownFunc

	source   Source
	hostName string
	builder  *metadata.MetricsBuilder
	// created is the start time of points that have no start time of their own. start is the builder's current start
	// time.
	created, start time.Time
}

// NewMetrics returns a scraper of the source.
func NewMetrics(source Source, hostName string, config metadata.MetricsBuilderConfig, settings receiver.Settings) *Metrics {
	return &Metrics{source: source, hostName: hostName, builder: metadata.NewMetricsBuilder(config, settings), created: time.Now()}
}

// ScrapeMetrics converts the snapshots that have not been emitted before.
func (m *Metrics) ScrapeMetrics(context.Context) (pmetric.Metrics, error) {
	collection := m.source.Take()
	m.emitProcesses(collection.Snapshots)
	if collection.Scheduled {
		m.emitJobs(m.source.Jobs())
	}
	for i := range collection.Snapshots {
		if s := &collection.Snapshots[i]; s.Kind != device.KindProcess {
			m.recordSnapshot(s)
		}
	}
	if collection.Scheduled {
		now := pcommon.NewTimestampFromTime(time.Now())
		m.startAt(m.created)
		for _, backend := range collection.Backends {
			m.builder.RecordDeviceHealthBackendUpDataPoint(now, boolToInt(backend.Up), backend.Backend.String())
		}
		m.builder.RecordDeviceHealthEventsDroppedDataPoint(now, int64(m.source.DroppedEvents()))
		m.recordProblems(now)
		m.recordWatchdog(now)
	}
	return withConventionalUnits(m.emit()), nil
}

// emit returns what has been recorded. Points that have no resource yet get the host's.
func (m *Metrics) emit() pmetric.Metrics {
	return m.builder.Emit(metadata.WithResource(m.resource().Emit()))
}

// withConventionalUnits sets the fan's unit to "rpm", as the semantic conventions require. mdatagen rejects that
// unit because it is not UCUM.
func withConventionalUnits(metrics pmetric.Metrics) pmetric.Metrics {
	for _, resource := range metrics.ResourceMetrics().All() {
		for _, metric := range resource.ScopeMetrics().At(0).Metrics().All() {
			if metric.Unit() == "{rpm}" {
				metric.SetUnit("rpm")
			}
		}
	}
	return metrics
}

func (m *Metrics) resource() *metadata.ResourceBuilder {
	resource := m.builder.NewResourceBuilder()
	resource.SetHostName(m.hostName)
	return resource
}

// startAt sets the start time of the points that follow.
func (m *Metrics) startAt(start time.Time) {
	if start.IsZero() {
		start = m.created
	}
	if !start.Equal(m.start) {
		m.start = start
		m.builder.Reset(metadata.WithStartTime(pcommon.NewTimestampFromTime(start)))
	}
}

func boolToInt(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
