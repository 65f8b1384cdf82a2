package devicehealthreceiver

import (
	"context"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/scraper"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// eventOutput sends events to the logs pipeline or, where there is none, to the collector's own log.
type eventOutput struct {
	logger *zap.Logger
	logs   *scraper.Logs
	queue  *event.Queue
}

func newEventOutput(config *Config, settings receiver.Settings, hostName string, next consumer.Logs) (*eventOutput, error) {
	builder := metadata.LogsBuilderConfig{Events: config.Events, ResourceAttributes: config.ResourceAttributes}
	o := &eventOutput{logger: settings.Logger, logs: scraper.NewLogs(hostName, builder, settings)}
	if next == nil {
		return o, nil
	}
	report, err := receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{ReceiverID: settings.ID, ReceiverCreateSettings: settings})
	if err != nil {
		return nil, err
	}
	o.queue = event.NewQueue(func(ctx context.Context, events []*event.Event) error {
		logs := o.logs.Convert(ctx, events)
		count := logs.LogRecordCount()
		ctx = report.StartLogsOp(ctx)
		err := next.ConsumeLogs(ctx, logs)
		report.EndLogsOp(ctx, "", count, err)
		return err
	}, settings.Logger)
	return o, nil
}

func (o *eventOutput) publish(e *event.Event) {
	switch {
	case !o.logs.Wants(e):
	case o.queue != nil:
		o.queue.Push(e)
	case e.Error != nil:
		// Errors come in storms, and hw.errors counts them.
	case e.Severity() == plog.SeverityNumberInfo || (e.State != nil && e.State.Fault.State == device.StateUnknown):
		// What hides a device is usually its backend's problem, which has a warning of its own.
		o.logger.Info("Device health event", zap.String("event", e.Sentence()))
	default:
		o.logger.Warn("Device health event", zap.String("event", e.Sentence()))
	}
}

func (o *eventOutput) publishWatchdog(e watchdog.Event) { o.publish(&event.Event{Watchdog: &e}) }

func (o *eventOutput) dropped() uint64 {
	if o.queue == nil {
		return 0
	}
	return o.queue.Dropped()
}

func (o *eventOutput) close(ctx context.Context) {
	if o.queue != nil {
		o.queue.Close(ctx)
	}
}
