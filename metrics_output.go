package devicehealthreceiver

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/scraper/scraperhelper"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/node"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/scraper"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// metricsOutput sends the metrics of devices and, separately, those of users' targets.
type metricsOutput struct {
	// Component is the scraper controller for devices.
	component.Component
	targets *targetOutput
}

// Start implements [component.Component].
func (o metricsOutput) Start(ctx context.Context, host component.Host) error {
	o.targets.start()
	return o.Component.Start(ctx, host)
}

// Shutdown implements [component.Component].
func (o metricsOutput) Shutdown(ctx context.Context) error {
	o.targets.running.Wait()
	return o.Component.Shutdown(ctx)
}

// newMetricsOutput returns an output that scrapes when the monitor has new snapshots.
// With its own ticker it would emit each snapshot up to an interval late.
func (r *instance) newMetricsOutput(untilShutdown context.Context) (component.Component, error) {
	targets, err := r.newTargetOutput(untilShutdown)
	if err != nil {
		return nil, err
	}
	next, err := consumer.NewMetrics(func(ctx context.Context, metrics pmetric.Metrics) error {
		if metrics.ResourceMetrics().Len() == 0 {
			return nil
		}
		// The controller's Shutdown waits for this call, and never cancels it.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(untilShutdown, cancel)()
		return r.nextMetrics.ConsumeMetrics(ctx, metrics)
	})
	if err != nil {
		return nil, err
	}
	source := scrapeSource{Monitor: r.node.Monitor, node: r.node, targets: targets, events: r.store.Queue(), problems: r.problems}
	devices, err := scraperhelper.NewMetricsController(
		&scraperhelper.ControllerConfig{CollectionInterval: r.config.CollectionInterval}, r.settings, next,
		scraperhelper.AddMetricsScraper(metadata.Type, scraper.NewMetrics(source, r.hostName, r.config.MetricsBuilderConfig, r.settings)),
		scraperhelper.WithTickerChannel(r.node.Ready()),
	)
	return metricsOutput{Component: devices, targets: targets}, err
}

type scrapeSource struct {
	*monitor.Monitor
	node     *node.Node
	targets  *targetOutput
	events   *event.Queue
	problems *problem.List
}

func (s scrapeSource) Take() monitor.Collection {
	collection := s.Monitor.Take()
	if collection.Scheduled {
		s.targets.schedule()
	}
	return collection
}

func (s scrapeSource) WatchdogStats() (watchdog.Stats, []watchdog.TargetStats) {
	return s.targets.watchdog.Totals(), s.targets.sentWithDevices()
}

func (s scrapeSource) Jobs() []client.Job { return s.node.UpdateJobs() }

func (s scrapeSource) DroppedEvents() uint64 { return s.events.Dropped() }

func (s scrapeSource) Problems() []client.Problem { return s.problems.Current() }
