package devicehealthreceiver

import (
	"context"
	"slices"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/scraper"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// eventOutput sends events to the logs pipeline or, if there is none, to the collector's own log.
type eventOutput struct {
	logger      *zap.Logger
	logs        *scraper.Logs
	store       *state.Store
	hasPipeline bool
	// targets is set before the first event.
	targets *supervisor.Registry
}

func newEventOutput(config *Config, settings receiver.Settings, hostName string, store *state.Store, next consumer.Logs) (*eventOutput, error) {
	builder := metadata.LogsBuilderConfig{Events: config.Events, ResourceAttributes: config.ResourceAttributes}
	o := &eventOutput{logger: settings.Logger, logs: scraper.NewLogs(hostName, builder, settings), store: store, hasPipeline: next != nil}
	if !o.hasPipeline {
		return o, nil
	}
	report, err := receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{ReceiverID: settings.ID, ReceiverCreateSettings: settings})
	if err != nil {
		return nil, err
	}
	store.StartDelivery(func(ctx context.Context, events []*event.Event) error {
		logs := o.logs.Convert(ctx, events)
		count := logs.LogRecordCount()
		ctx = report.StartLogsOp(ctx)
		err := next.ConsumeLogs(ctx, logs)
		report.EndLogsOp(ctx, "", count, err)
		return err
	})
	return o, nil
}

// RecordDevice implements [node.Recorder].
func (o *eventOutput) RecordDevice(change state.DeviceChange) {
	for _, e := range change.Events {
		if e.Error != nil {
			o.targets.Explainer.RecordError(e.Error)
		} else if e.State != nil {
			o.targets.Explainer.RecordChange(e.State)
		}
	}
	change.Events = o.toQueue(change.Events...)
	o.store.RecordDevice(change)
}

// RecordTarget implements [node.Recorder].
func (o *eventOutput) RecordTarget(entry watchdog.Entry) {
	events := make([]*event.Event, len(entry.Events))
	for i := range events {
		events[i] = &event.Event{Watchdog: &entry.Events[i], Evidence: o.targets.TakeEvidence(&entry.Events[i])}
	}
	o.store.Record(state.Key{Scope: entry.Scope, ID: entry.ID}, func(t *state.Target) { t.Memory = entry.Memory }, o.toQueue(events...)...)
}

// toQueue returns the enabled events if there is a logs pipeline. Otherwise it logs them.
func (o *eventOutput) toQueue(events ...*event.Event) []*event.Event {
	events = slices.DeleteFunc(events, func(e *event.Event) bool { return !o.logs.Enabled(e) })
	if o.hasPipeline {
		return events
	}
	for _, e := range events {
		switch {
		case e.Error != nil:
			// Errors can come by the thousand. hw.errors counts them, and their verdicts are logged.
		case e.Severity() == plog.SeverityNumberInfo || (e.State != nil && e.State.Fault.State == device.StateUnknown):
			// An unknown verdict usually comes from a backend's problem, which has its own warning.
			o.logger.Info("Device health event", zap.String("event", e.Sentence()))
		default:
			o.logger.Warn("Device health event", zap.String("event", e.Sentence()))
		}
	}
	return nil
}
