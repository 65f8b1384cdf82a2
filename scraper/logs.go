package scraper

import (
	"context"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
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

type eventAttributes = optionalAttributes[metadata.EventAttributeOption]

// NewLogs returns a converter.
func NewLogs(hostName string, config metadata.LogsBuilderConfig, settings receiver.Settings) *Logs {
	return &Logs{hostName: hostName, enabled: config.Events, builder: metadata.NewLogsBuilder(config, settings)}
}

// Enabled reports whether the event's type is enabled. A disabled event must not get a sequence number, because a
// gap in the numbers means that an event was lost.
func (l *Logs) Enabled(e *event.Event) bool {
	switch {
	case e.State != nil:
		return l.enabled.DeviceHealthDeviceState.Enabled
	case e.Error != nil:
		return l.enabled.DeviceHealthDeviceError.Enabled
	case e.Anomaly != nil:
		return l.enabled.DeviceHealthDeviceAnomaly.Enabled
	case e.Job != nil && e.Job.State == client.JobStalled:
		return l.enabled.DeviceHealthJobStall.Enabled
	case e.Job != nil:
		return l.enabled.DeviceHealthJobRecovery.Enabled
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

// Convert returns one log record for each event, in the same order. It is not safe for concurrent use.
func (l *Logs) Convert(ctx context.Context, events []*event.Event) plog.Logs {
	for _, record := range l.Records(ctx, events).All() {
		l.builder.AppendLogRecord(record)
	}
	resource := l.builder.NewResourceBuilder()
	resource.SetHostName(l.hostName)
	return l.builder.Emit(metadata.WithLogsResource(resource.Emit()))
}

// Records is like [Logs.Convert], without a resource.
// It emits one event at a time, because the generated builder groups events by name and cannot set a severity
// or a body.
func (l *Logs) Records(ctx context.Context, events []*event.Event) plog.LogRecordSlice {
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
		l.recordError(ctx, at, e)
	case e.Anomaly != nil:
		a := e.Anomaly
		l.builder.RecordDeviceHealthDeviceAnomalyEvent(ctx, at, a.DeviceID, metadata.MapAttributeDeviceHealthAnomalyKind[a.Deviation.String()],
			a.Value, a.Baseline, metadata.WithDeviceHealthIncidentIDEventAttribute(a.Incident))
	case e.State != nil:
		s := e.State
		options := []metadata.EventAttributeOption{metadata.WithDeviceHealthIncidentIDEventAttribute(e.State.Incident)}
		if s.Fault.Code != "" {
			options = append(options, metadata.WithCauseErrorCodeEventAttribute(s.Fault.Code))
		}
		l.builder.RecordDeviceHealthDeviceStateEvent(ctx, at, s.Device.ID, s.Fault.State.String(), s.Previous.String(),
			s.Fault.Reason.String(), actionAttribute(s.Fault.Action), options...)
	case e.Job != nil:
		l.recordJob(ctx, at, e.Job, evidenceAttributes(e.Evidence))
	default:
		l.recordWatchdog(ctx, at, e.Watchdog, evidenceAttributes(e.Evidence))
	}
}

func (l *Logs) recordError(ctx context.Context, at pcommon.Timestamp, e *event.Event) {
	err := e.Error
	var options eventAttributes
	options.add(e.KernelLine, metadata.WithDeviceHealthErrorMessageEventAttribute)
	if err.PID > 0 {
		options = append(options, metadata.WithInvolvedProcessPidEventAttribute(int64(err.PID)))
	}
	options.add(err.Executable, metadata.WithInvolvedExecutableEventAttribute)
	options.add(err.ContainerID, metadata.WithInvolvedContainerIDEventAttribute)
	options.add(err.PodUID, metadata.WithInvolvedPodUIDEventAttribute)
	options.add(err.SlurmJobID, metadata.WithInvolvedSlurmJobIDEventAttribute)
	options.add(err.Namespace, metadata.WithInvolvedNamespaceEventAttribute)
	options.add(err.Pod, metadata.WithInvolvedPodEventAttribute)
	options.add(err.Container, metadata.WithInvolvedContainerEventAttribute)
	l.builder.RecordDeviceHealthDeviceErrorEvent(ctx, at, err.DeviceID, err.Code, err.Class, actionAttribute(err.Action), int64(e.Count),
		metadata.MapAttributeDeviceHealthErrorSource[err.Source.String()], err.Replayed, options...)
}

func (l *Logs) recordWatchdog(ctx context.Context, at pcommon.Timestamp, w *watchdog.Event, options eventAttributes) {
	addRestart := func() {
		options.add(w.Detail, metadata.WithDeviceHealthRestartErrorEventAttribute)
		if w.Command != nil {
			options = append(options, metadata.WithProcessExitCodeEventAttribute(int64(w.Command.ExitCode)))
			options.add(w.Command.Output, metadata.WithDeviceHealthRestartOutputEventAttribute)
		}
	}
	options.add(w.Incident, metadata.WithDeviceHealthIncidentIDEventAttribute)
	options.add(w.Scope, metadata.WithUserIDEventAttribute)

	options.add(w.SlurmJobID, metadata.WithJobSlurmIDEventAttribute)
	b := l.builder
	kind := metadata.MapAttributeFaultErrorType[w.Fault.Kind.String()]
	attempts := int64(w.Attempts)
	switch w.Kind {
	case watchdog.EventFault:
		options.add(w.Fault.Device, metadata.WithInvolvedHwIDEventAttribute)
		b.RecordDeviceHealthWatchdogFaultEvent(ctx, at, w.Target, kind, attempts, int64(w.MaxAttempts), options...)
	case watchdog.EventRestart:
		addRestart()
		b.RecordDeviceHealthWatchdogRestartEvent(ctx, at, w.Target, kind, attempts, int64(w.MaxAttempts), options...)
	case watchdog.EventPostponed:
		options.add(w.Detail, metadata.WithDeviceHealthRestartErrorEventAttribute)
		b.RecordDeviceHealthWatchdogPostponedEvent(ctx, at, w.Target, kind, options...)
	case watchdog.EventRecovery:
		addRestart()
		b.RecordDeviceHealthWatchdogRecoveryEvent(ctx, at, w.Target, kind, attempts, w.Downtime.Seconds(), options...)
	case watchdog.EventPermanentFailure:
		addRestart()
		b.RecordDeviceHealthWatchdogPermanentFailureEvent(ctx, at, w.Target, kind, attempts, int64(w.TotalFaults), options...)
	case watchdog.EventBreaker:
		b.RecordDeviceHealthWatchdogBreakerEvent(ctx, at, w.Target, breakerStateAttribute(w.Breaker), w.Detail, options...)
	case watchdog.EventFinished:
		b.RecordDeviceHealthWatchdogFinishedEvent(ctx, at, w.Target, options...)
	}
}
