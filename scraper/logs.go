package scraper

import (
	"context"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Logs turns events into log records.
type Logs struct {
	hostName string
	enabled  metadata.EventsConfig
	builder  *metadata.LogsBuilder
}

// NewLogs returns a converter.
func NewLogs(hostName string, config metadata.LogsBuilderConfig, settings receiver.Settings) *Logs {
	return &Logs{hostName: hostName, enabled: config.Events, builder: metadata.NewLogsBuilder(config, settings)}
}

// Wants reports whether the event is turned on. One that is not should get no
// sequence number, since a gap means a loss.
func (l *Logs) Wants(e *event.Event) bool {
	switch {
	case e.State != nil:
		return l.enabled.DeviceHealthDeviceState.Enabled
	case e.Error != nil:
		return l.enabled.DeviceHealthDeviceError.Enabled
	case e.Anomaly != nil:
		return l.enabled.DeviceHealthDeviceAnomaly.Enabled
	}
	return map[watchdog.EventKind]metadata.EventConfig{
		watchdog.EventFault:            l.enabled.DeviceHealthWatchdogFault,
		watchdog.EventRecovery:         l.enabled.DeviceHealthWatchdogRecovery,
		watchdog.EventPermanentFailure: l.enabled.DeviceHealthWatchdogPermanentFailure,
		watchdog.EventBreaker:          l.enabled.DeviceHealthWatchdogBreaker,
		watchdog.EventRestart:          l.enabled.DeviceHealthWatchdogRestart,
		watchdog.EventPostponed:        l.enabled.DeviceHealthWatchdogPostponed,
		watchdog.EventFinished:         l.enabled.DeviceHealthWatchdogFinished,
	}[e.Watchdog.Kind].Enabled
}

// Convert returns the events in their order. It is not safe for concurrent use.
func (l *Logs) Convert(ctx context.Context, events []*event.Event) plog.Logs {
	for _, record := range l.records(ctx, events).All() {
		l.builder.AppendLogRecord(record)
	}
	resource := l.builder.NewResourceBuilder()
	resource.SetHostName(l.hostName)
	return l.builder.Emit(metadata.WithLogsResource(resource.Emit()))
}

// records takes each event out of the builder by itself, because the builder
// groups them by name and knows nothing of severity or body.
func (l *Logs) records(ctx context.Context, events []*event.Event) plog.LogRecordSlice {
	records := plog.NewLogRecordSlice()
	for _, e := range events {
		l.record(ctx, e)
		for _, resource := range l.builder.Emit().ResourceLogs().All() {
			record := records.AppendEmpty()
			resource.ScopeLogs().At(0).LogRecords().At(0).MoveTo(record)
			record.SetObservedTimestamp(pcommon.NewTimestampFromTime(e.Observed))
			record.SetSeverityNumber(e.Severity())
			record.SetSeverityText(strings.ToUpper(e.Severity().String()))
			record.Body().SetStr(e.Sentence())
			record.Attributes().PutStr("log.record.uid", e.UID)
			record.Attributes().PutInt("device_health.event.sequence", int64(e.Sequence))
		}
	}
	return records
}

func (l *Logs) record(ctx context.Context, e *event.Event) {
	at := pcommon.NewTimestampFromTime(e.Time())
	switch {
	case e.Error != nil:
		l.recordError(ctx, at, e.Error, e.Count)
	case e.Anomaly != nil:
		a := e.Anomaly
		l.builder.RecordDeviceHealthDeviceAnomalyEvent(ctx, at, a.DeviceID, metadata.MapAttributeDeviceHealthAnomalyKind[a.Deviation.String()],
			a.Value, a.Baseline, metadata.WithDeviceHealthIncidentIDEventAttribute(a.Incident))
	case e.State != nil:
		s, known := e.State, []metadata.EventAttributeOption{metadata.WithDeviceHealthIncidentIDEventAttribute(e.State.Incident)}
		if s.Fault.Code != "" {
			known = append(known, metadata.WithCauseErrorCodeEventAttribute(s.Fault.Code))
		}
		l.builder.RecordDeviceHealthDeviceStateEvent(ctx, at, s.Device.ID, s.Fault.State.String(), s.Previous.String(),
			s.Fault.Reason.String(), action(s.Fault.Action), known...)
	default:
		l.recordWatchdog(ctx, at, e.Watchdog)
	}
}

func (l *Logs) recordError(ctx context.Context, at pcommon.Timestamp, err *device.Error, count int) {
	var known optional[metadata.EventAttributeOption]
	if err.PID > 0 {
		known = append(known, metadata.WithInvolvedProcessPidEventAttribute(int64(err.PID)))
	}
	known.add(err.Executable, metadata.WithInvolvedExecutableEventAttribute)
	known.add(err.ContainerID, metadata.WithInvolvedContainerIDEventAttribute)
	known.add(err.PodUID, metadata.WithInvolvedPodUIDEventAttribute)
	known.add(err.SlurmJobID, metadata.WithInvolvedSlurmJobIDEventAttribute)
	known.add(err.Namespace, metadata.WithInvolvedNamespaceEventAttribute)
	known.add(err.Pod, metadata.WithInvolvedPodEventAttribute)
	known.add(err.Container, metadata.WithInvolvedContainerEventAttribute)
	l.builder.RecordDeviceHealthDeviceErrorEvent(ctx, at, err.DeviceID, err.Code, err.Class, action(err.Action), int64(count),
		metadata.MapAttributeDeviceHealthErrorSource[err.Source.String()], err.Replayed, known...)
}

func (l *Logs) recordWatchdog(ctx context.Context, at pcommon.Timestamp, w *watchdog.Event) {
	var known optional[metadata.EventAttributeOption]
	addRestart := func() {
		known.add(w.Detail, metadata.WithDeviceHealthRestartErrorEventAttribute)
		if w.Command != nil {
			known = append(known, metadata.WithProcessExitCodeEventAttribute(int64(w.Command.ExitCode)))
			known.add(w.Command.Output, metadata.WithDeviceHealthRestartOutputEventAttribute)
		}
	}
	known.add(w.Incident, metadata.WithDeviceHealthIncidentIDEventAttribute)
	known.add(w.Scope, metadata.WithUserIDEventAttribute)

	b, kind, attempts := l.builder, metadata.MapAttributeFaultErrorType[w.Fault.Kind.String()], int64(w.Attempts)
	switch w.Kind {
	case watchdog.EventFault:
		known.add(w.Fault.Device, metadata.WithInvolvedHwIDEventAttribute)
		b.RecordDeviceHealthWatchdogFaultEvent(ctx, at, w.Target, kind, attempts, int64(w.MaxAttempts), known...)
	case watchdog.EventRestart:
		addRestart()
		b.RecordDeviceHealthWatchdogRestartEvent(ctx, at, w.Target, kind, attempts, int64(w.MaxAttempts), known...)
	case watchdog.EventPostponed:
		known.add(w.Detail, metadata.WithDeviceHealthRestartErrorEventAttribute)
		b.RecordDeviceHealthWatchdogPostponedEvent(ctx, at, w.Target, kind, known...)
	case watchdog.EventRecovery:
		addRestart()
		b.RecordDeviceHealthWatchdogRecoveryEvent(ctx, at, w.Target, kind, attempts, w.Downtime.Seconds(), known...)
	case watchdog.EventPermanentFailure:
		addRestart()
		b.RecordDeviceHealthWatchdogPermanentFailureEvent(ctx, at, w.Target, kind, attempts, int64(w.TotalFaults), known...)
	case watchdog.EventBreaker:
		b.RecordDeviceHealthWatchdogBreakerEvent(ctx, at, w.Target, breakerState(w.Breaker), w.Detail, known...)
	case watchdog.EventFinished:
		b.RecordDeviceHealthWatchdogFinishedEvent(ctx, at, w.Target, known...)
	}
}
