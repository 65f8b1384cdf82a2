package scraper

import (
	"iter"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func (m *Metrics) recordWatchdog(now pcommon.Timestamp) {
	total, targets := m.source.WatchdogStats()
	b := m.builder
	m.startAt(total.Started)
	b.RecordDeviceHealthWatchdogAllWatchedDataPoint(now, int64(total.Watched))
	b.RecordDeviceHealthWatchdogAllActiveDataPoint(now, int64(total.Active))
	b.RecordDeviceHealthWatchdogAllFailedDataPoint(now, int64(total.Failed))
	b.RecordDeviceHealthWatchdogAllOpenBreakersDataPoint(now, int64(total.OpenBreakers))
	b.RecordDeviceHealthWatchdogAllFaultsDataPoint(now, int64(total.Faults))
	b.RecordDeviceHealthWatchdogAllRestartsDataPoint(now, int64(total.Restarts))

	for i := range targets {
		m.recordTarget(now, &targets[i])
	}
}

// targetsPerRequest keeps a request near 300 kB with the longest ids, and near 1 MB in memory. A gRPC server accepts 4 MiB by default.
const targetsPerRequest = 50

// TargetMetrics converts targets to requests of a limited size.
type TargetMetrics struct{ metrics *Metrics }

// NewTargetMetrics returns a converter that shares nothing with any [Metrics], so it can run at the same time.
func NewTargetMetrics(hostName string, config metadata.MetricsBuilderConfig, settings receiver.Settings) TargetMetrics {
	return TargetMetrics{NewMetrics(nil, hostName, config, settings)}
}

// Requests builds each request only when the caller is ready for it.
func (t TargetMetrics) Requests(targets iter.Seq[watchdog.TargetStats]) iter.Seq[pmetric.Metrics] {
	m := t.metrics
	return func(yield func(pmetric.Metrics) bool) {
		count := 0
		for target := range targets {
			m.recordTarget(pcommon.NewTimestampFromTime(time.Now()), &target)
			count++
			if count%targetsPerRequest == 0 && !yield(m.emit()) {
				return
			}
		}
		if count%targetsPerRequest != 0 {
			yield(m.emit())
		}
	}
}

func (m *Metrics) recordTarget(now pcommon.Timestamp, t *watchdog.TargetStats) {
	b := m.builder
	m.startAt(t.Registered)
	var owner optionalAttributes[metadata.MetricAttributeOption]
	owner.add(t.Scope, metadata.WithUserIDMetricAttribute)
	owner.add(t.SlurmJobID, metadata.WithJobSlurmIDMetricAttribute)
	for _, state := range watchdog.StateValues() {
		b.RecordDeviceHealthWatchdogStateDataPoint(now, boolToInt(state == t.State), t.ID, metadata.MapAttributeDeviceHealthTargetState[state.String()], owner...)
	}
	for _, state := range watchdog.BreakerStateValues() {
		b.RecordDeviceHealthWatchdogBreakerDataPoint(now, boolToInt(state == t.Breaker.State), t.ID, breakerStateAttribute(state), owner...)
	}
	if t.Ended && t.Fault != nil {
		b.RecordDeviceHealthWatchdogEndedDataPoint(now, 1, t.ID, owner...)
	}
	b.RecordDeviceHealthWatchdogFaultsDataPoint(now, int64(t.Faults), t.ID, owner...)
	b.RecordDeviceHealthWatchdogRestartsDataPoint(now, int64(t.Restarts), t.ID, owner...)
	b.RecordDeviceHealthWatchdogProgressDataPoint(now, int64(t.Progress), t.ID, owner...)
	b.RecordDeviceHealthWatchdogProgressAgeDataPoint(now, t.SinceProgress.Seconds(), t.ID, owner...)
	b.RecordDeviceHealthWatchdogProgressLongestGapDataPoint(now, t.LongestGap.Seconds(), t.ID, owner...)
}

func breakerStateAttribute(state watchdog.BreakerState) metadata.AttributeDeviceHealthBreakerState {
	return metadata.MapAttributeDeviceHealthBreakerState[state.String()]
}
