package scraper

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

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
		t := &targets[i]
		m.startAt(t.Registered)
		var owner []metadata.MetricAttributeOption
		if t.Scope != "" {
			owner = append(owner, metadata.WithUserIDMetricAttribute(t.Scope))
		}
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
}

func breakerStateAttribute(state watchdog.BreakerState) metadata.AttributeDeviceHealthBreakerState {
	return metadata.MapAttributeDeviceHealthBreakerState[state.String()]
}
