package devicehealthreceiver

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/host"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/proc"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// stopPatience is how long Shutdown waits for each part that something else can
// block: the backends, and the delivery of the last events.
const stopPatience = 700 * time.Millisecond

// instance is one receiver, whichever pipelines it is in. Each of them starts it and shuts it down.
type instance struct {
	config      *Config
	settings    receiver.Settings
	nextMetrics consumer.Metrics
	nextLogs    consumer.Logs
	forget      func()

	startOnce, stopOnce sync.Once

	watchdog *watchdog.Watchdog
	events   *eventOutput
	metrics  component.Component
	// cancel ends the reads, and stopped says that they have ended.
	cancel  context.CancelFunc
	stopped chan struct{}
}

// Start implements [component.Component].
func (r *instance) Start(ctx context.Context, collector component.Host) (err error) {
	r.startOnce.Do(func() { err = r.start(ctx, collector) })
	return err
}

func (r *instance) start(ctx context.Context, collector component.Host) (err error) {
	config, hostName := r.config, r.config.HostName
	if hostName == "" {
		if hostName, err = os.Hostname(); err != nil {
			return fmt.Errorf("the host has no name, so set host_name: %w", err)
		}
	}
	if r.events, err = newEventOutput(config, r.settings, hostName, r.nextLogs); err != nil {
		return err
	}
	r.watchdog = watchdog.New()
	r.watchdog.Subscribe(r.events.publishWatchdog)

	devices := monitor.New(monitor.Settings{
		Interval: config.CollectionInterval, InitialDelay: config.InitialDelay, Timeout: config.Timeout,
		Assessor: health.NewAssessor(config.Health, bootTime(proc.Root(config.RootPath).Context(ctx))),
		Publish:  r.events.publish, Logger: r.settings.Logger,
	})
	config.Backends.addTo(devices, backend.Settings{
		Interval: config.CollectionInterval, Timeout: config.Timeout, RootPath: config.RootPath,
		Links: config.wantsLinks(), Logger: r.settings.Logger, Watchdog: r.watchdog,
	})

	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r.cancel, r.stopped = cancel, make(chan struct{})
	go func() {
		defer close(r.stopped)
		devices.Run(running)
	}()

	if r.nextMetrics == nil {
		return nil
	}
	if r.metrics, err = r.newMetricsOutput(running, hostName, devices); err != nil {
		return err
	}
	return r.metrics.Start(ctx, collector)
}

// Shutdown implements [component.Component]. The reads end first, and the events last.
func (r *instance) Shutdown(ctx context.Context) (err error) {
	r.stopOnce.Do(func() {
		r.forget()
		if r.cancel == nil {
			return
		}
		r.cancel()
		if r.metrics != nil {
			err = r.metrics.Shutdown(ctx)
		}
		select {
		case <-r.stopped:
		case <-time.After(stopPatience):
		}
		r.watchdog.Close()
		flush, cancel := context.WithTimeout(ctx, stopPatience)
		defer cancel()
		r.events.close(flush)
	})
	return err
}

// bootTime is the start of the drivers' counters. Where it is unknown, they count from now.
func bootTime(ctx context.Context) time.Time {
	if seconds, err := host.BootTimeWithContext(ctx); err == nil {
		return time.Unix(int64(seconds), 0)
	}
	return time.Now()
}
