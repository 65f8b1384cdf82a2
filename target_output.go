package devicehealthreceiver

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver/receiverhelper"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/delivery"
	"github.com/devicehealthreceiver/devicehealthreceiver/scraper"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// maxTargetsWithDevices is how many configured and internal targets are sent in the request of the devices.
const maxTargetsWithDevices = 100

// targetOutput sends the metrics of the other targets, on its own goroutine and in its own requests.
// Users decide how many those are, so the metrics of devices must not wait for them or share a request with them.
type targetOutput struct {
	untilShutdown context.Context
	watchdog      *watchdog.Watchdog
	metrics       scraper.TargetMetrics
	quota         *targetQuota
	report        *receiverhelper.ObsReport
	next          consumer.Metrics

	due     chan struct{}
	running sync.WaitGroup
}

func (r *instance) newTargetOutput(untilShutdown context.Context) (*targetOutput, error) {
	report, err := receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{ReceiverID: r.settings.ID, ReceiverCreateSettings: r.settings})
	return &targetOutput{
		untilShutdown: untilShutdown, watchdog: r.node.Watchdog, report: report, next: r.nextMetrics, due: make(chan struct{}, 1),
		metrics: scraper.NewTargetMetrics(r.hostName, r.config.MetricsBuilderConfig, r.settings),
		quota:   newTargetQuota(r.config.Watchdog.TargetsPerUser(), r.problems),
	}, err
}

func (o *targetOutput) start() {
	o.running.Go(func() {
		for {
			select {
			case <-o.due:
				o.send(delivery.BestEffort(o.untilShutdown))
			case <-o.untilShutdown.Done():
				return
			}
		}
	})
}

// schedule never blocks. If the consumer is slow, the targets are sent less often.
func (o *targetOutput) schedule() {
	select {
	case o.due <- struct{}{}:
	default:
	}
}

// send stops at the first error. The next collection has newer values for every target.
func (o *targetOutput) send(ctx context.Context) {
	for metrics := range o.metrics.Requests(o.sentSeparately) {
		count := metrics.DataPointCount()
		if count == 0 {
			continue
		}
		sending := o.report.StartMetricsOp(ctx)
		err := o.next.ConsumeMetrics(sending, metrics)
		o.report.EndMetricsOp(sending, "", count, err)
		if err != nil || ctx.Err() != nil {
			return
		}
	}
}

func (o *targetOutput) sentWithDevices() (targets []watchdog.TargetStats) {
	for target := range o.watchdog.EachInScope("") {
		targets = append(targets, target)
		if len(targets) == maxTargetsWithDevices {
			break
		}
	}
	return targets
}

func (o *targetOutput) sentSeparately(yield func(watchdog.TargetStats) bool) {
	defer o.quota.endCollection()
	skipped := 0
	for target := range o.watchdog.Each() {
		if target.Scope == "" && skipped < maxTargetsWithDevices {
			skipped++
		} else if o.quota.admit(&target) && !yield(target) {
			return
		}
	}
}
