package devicehealthreceiver

import (
	"context"
	"slices"

	"go.opentelemetry.io/collector/receiver/receiverhelper"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/history"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/scraper"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// eventOutput sends events to the history, and to the logs pipeline if there is one.
type eventOutput struct {
	logs        *scraper.Logs
	store       *state.Store
	history     *history.History
	hasPipeline bool
	// targets is set before the first event.
	targets *supervisor.Registry
}

func (r *instance) newEventOutput(storage *state.Storage) (*eventOutput, error) {
	settings, store, next := r.settings, r.store, r.nextLogs
	builder := metadata.LogsBuilderConfig{Events: r.config.Events, ResourceAttributes: r.config.ResourceAttributes}
	keeping := history.Settings{
		Receiver: settings.ID, Storage: storage, Convert: scraper.NewLogs(r.hostName, builder, settings).Records,
		Devices: func() []device.Snapshot { return r.node.Latest().Snapshots },
	}
	if r.config.LogEvents || next == nil {
		keeping.Log = settings.Logger
	}
	r.history = history.New(keeping)
	o := &eventOutput{logs: scraper.NewLogs(r.hostName, builder, settings), store: store, history: r.history, hasPipeline: next != nil}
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

// toQueue adds the enabled events to the history, and returns them if there is a logs pipeline.
func (o *eventOutput) toQueue(events ...*event.Event) []*event.Event {
	events = slices.DeleteFunc(events, func(e *event.Event) bool { return !o.logs.Enabled(e) })
	for _, e := range events {
		o.history.Push(e)
	}
	if !o.hasPipeline {
		return nil
	}
	return events
}
