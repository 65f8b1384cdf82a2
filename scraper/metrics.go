// Package scraper turns snapshots, watchdog state and events into the Collector's data.
package scraper

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Source is where a scrape finds what has already been read.
type Source interface {
	Take() monitor.Collection
	WatchdogStats() (watchdog.Stats, []watchdog.TargetStats)
	DroppedEvents() uint64
}

// Metrics is a scraperhelper scraper. It reads no hardware and never fails: a
// device's fault is data.
type Metrics struct {
	component.StartFunc
	component.ShutdownFunc

	source   Source
	hostName string
	builder  *metadata.MetricsBuilder
	// began starts the points that have no start of their own, and start is the builder's present one.
	began, start time.Time
}

// NewMetrics returns a scraper of the source.
func NewMetrics(source Source, hostName string, config metadata.MetricsBuilderConfig, settings receiver.Settings) *Metrics {
	return &Metrics{source: source, hostName: hostName, builder: metadata.NewMetricsBuilder(config, settings), began: time.Now()}
}

// ScrapeMetrics converts the snapshots that have not been emitted before.
func (m *Metrics) ScrapeMetrics(context.Context) (pmetric.Metrics, error) {
	collection := m.source.Take()
	m.emitProcesses(collection.Snapshots)
	for i := range collection.Snapshots {
		if s := &collection.Snapshots[i]; s.Kind != device.KindProcess {
			m.recordSnapshot(s)
		}
	}
	if collection.Scheduled {
		now := pcommon.NewTimestampFromTime(time.Now())
		m.startAt(m.began)
		for _, backend := range collection.Backends {
			m.builder.RecordDeviceHealthBackendUpDataPoint(now, flag(backend.Up), backend.Backend.String())
		}
		m.builder.RecordDeviceHealthEventsDroppedDataPoint(now, int64(m.source.DroppedEvents()))
		m.recordWatchdog(now)
	}
	return withConventionalUnits(m.builder.Emit(metadata.WithResource(m.resource().Emit()))), nil
}

// withConventionalUnits gives the fan the unit that the conventions ask for, which is not UCUM and so is refused by mdatagen.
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
		start = m.began
	}
	if !start.Equal(m.start) {
		m.start = start
		m.builder.Reset(metadata.WithStartTime(pcommon.NewTimestampFromTime(start)))
	}
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
