package scraper

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestConvertKeepsOrderAndSetsAttributes(t *testing.T) {
	at := time.Unix(1700000000, 5).UTC()
	watchdogEvent := func(kind watchdog.EventKind, breaker watchdog.BreakerState) *event.Event {
		return &event.Event{Watchdog: &watchdog.Event{
			Kind: kind, Target: "job", Time: at, Incident: "I", Attempts: 2, MaxAttempts: 3, TotalFaults: 7, Downtime: 1500 * time.Millisecond,
			Fault: watchdog.Fault{Kind: watchdog.FaultStall, Detail: "no progress for 5m0s", Device: "GPU-1"}, Breaker: breaker, Detail: "why",
		}}
	}
	type attributes = map[string]string
	cases := []struct {
		event                *event.Event
		name, severity, body string
		attributes           attributes
	}{
		{
			watchdogEvent(watchdog.EventRecovery, 0), "watchdog.recovery", "INFO", "Target job recovered after 1.5s and 2 restarts.",
			attributes{"error.type": "stall", "device_health.restart.attempts": "2", "device_health.downtime": "1.5", "device_health.incident.id": "I"},
		},
		{
			watchdogEvent(watchdog.EventFault, 0), "watchdog.fault", "WARN", "Target job stalled on GPU-1: no progress for 5m0s.",
			attributes{"device_health.target.id": "job", "hw.id": "GPU-1", "device_health.restart.attempt": "2", "device_health.restart.max_attempts": "3"},
		},
		{
			watchdogEvent(watchdog.EventPermanentFailure, 0), "watchdog.permanent_failure", "ERROR", "Gave up on target job after 2 restarts: why.",
			attributes{"error.type": "stall", "device_health.restart.attempts": "2", "device_health.fault.total": "7"},
		},
		{
			watchdogEvent(watchdog.EventBreaker, watchdog.BreakerOpen), "watchdog.breaker", "WARN", "The circuit breaker of target job is open: why.",
			attributes{"device_health.breaker.state": "open", "device_health.breaker.reason": "why"},
		},
		{
			&event.Event{Error: &device.Error{DeviceID: "GPU-1", Time: at, Code: "45", Class: "c", Meaning: "m", PID: 7}, Count: 9, DeviceLabel: "GPU 1"},
			"device.error", "WARN", "Xid 45 (m) on GPU 1, 9 times.",
			attributes{
				"hw.id": "GPU-1", "device_health.error.code": "45", "device_health.error.count": "9", "device_health.error.source": "nvml",
				"device_health.error.class": "c", "process.pid": "7",
			},
		},
		{
			&event.Event{Anomaly: &device.Anomaly{DeviceID: "GPU-1", Time: at, Deviation: device.DeviationSlowerThanSiblings, Value: 9e8, Baseline: 198e7}},
			"device.anomaly", "WARN", "GPU-1 runs at 900 MHz, and other GPUs of its model under the same load run at 1980 MHz or more.",
			attributes{"hw.id": "GPU-1", "device_health.anomaly.kind": "slower_than_siblings", "device_health.anomaly.value": "900000000"},
		},
		{
			watchdogEvent(watchdog.EventBreaker, watchdog.BreakerHalfOpen), "watchdog.breaker", "INFO", "The circuit breaker of target job is half_open: why.",
			attributes{"device_health.breaker.state": "half_open"},
		},
		{watchdogEvent(watchdog.EventFinished, 0), "watchdog.finished", "INFO", "Target job finished: why.", attributes{"device_health.target.id": "job"}},
		{
			&event.Event{State: &device.StateChange{
				Device: device.Identity{ID: "GPU-1"}, Previous: device.StateOK, Message: "Off the bus", Incident: "J",
				Fault: device.Fault{State: device.StateFailed, Reason: device.ReasonLost, Action: device.ActionRebootNode, Since: at},
			}},
			"device.state", "ERROR", "GPU-1 has failed: Off the bus.",
			attributes{"hw.state": "failed", "device_health.state.previous": "ok", "device_health.reason": "lost", "device_health.action": "reboot_node"},
		},
	}

	logs := NewLogs("node-1", metadata.DefaultLogsBuilderConfig(), receivertest.NewNopSettings(metadata.Type))
	var events []*event.Event
	for _, c := range cases {
		c.event.UID = "U"
		c.event.Sequence = 4
		assert.True(t, logs.Enabled(c.event))
		events = append(events, c.event)
	}
	recorder := telemetrytest.NewRecorder(t)
	require.NoError(t, recorder.ConsumeLogs(t.Context(), logs.Convert(t.Context(), events)))
	records := recorder.Events("")
	require.Len(t, records, len(cases))
	for i, c := range cases {
		assert.Equal(t, []string{c.name, c.severity, c.body}, []string{records[i].Name, records[i].Severity, records[i].Body})
		assert.Subset(t, records[i].Attributes, c.attributes)
		assert.Subset(t, records[i].Attributes, attributes{"log.record.uid": "U", "device_health.event.sequence": "4"})
		assert.Equal(t, at, records[i].Time)
		assert.Equal(t, attributes{"host.name": "node-1"}, records[i].Resource)
	}

	off := NewLogs("node-1", metadata.LogsBuilderConfig{}, receivertest.NewNopSettings(metadata.Type))
	for _, e := range events {
		assert.False(t, off.Enabled(e))
	}
}
