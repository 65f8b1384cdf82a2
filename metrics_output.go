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
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/scraper"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// newMetricsOutput returns a scraper controller that scrapes when the monitor has new snapshots.
// With its own ticker it would emit each snapshot up to an interval late.
func (r *instance) newMetricsOutput(untilShutdown context.Context) (component.Component, error) {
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
	source := scrapeSource{Monitor: r.node.Monitor, watchdog: r.node.Watchdog, events: r.store.Queue(), problems: r.problems}
	return scraperhelper.NewMetricsController(
		&scraperhelper.ControllerConfig{CollectionInterval: r.config.CollectionInterval}, r.settings, next,
		scraperhelper.AddMetricsScraper(metadata.Type, scraper.NewMetrics(source, r.hostName, r.config.MetricsBuilderConfig, r.settings)),
		scraperhelper.WithTickerChannel(r.node.Ready()),
	)
}

type scrapeSource struct {
	*monitor.Monitor
	watchdog *watchdog.Watchdog
	events   *event.Queue
	problems *problem.List
}

func (s scrapeSource) WatchdogStats() (watchdog.Stats, []watchdog.TargetStats) {
	return s.watchdog.Stats()
}

func (s scrapeSource) DroppedEvents() uint64 { return s.events.Dropped() }

func (s scrapeSource) Problems() []client.Problem { return s.problems.Current() }
