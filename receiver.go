package devicehealthreceiver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/api"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernelwatch"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/recovery"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/workloads"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// stopPatience is how long Shutdown waits for each part that something else can
// block: the backends, the delivery of the last events, and the storage.
const stopPatience = 600 * time.Millisecond

// instance is one receiver, whichever pipelines it is in. Each of them starts it and shuts it down.
type instance struct {
	config      *Config
	settings    receiver.Settings
	nextMetrics consumer.Metrics
	nextLogs    consumer.Logs
	forget      func()

	startOnce, stopOnce sync.Once
	// stops undoes each part that has started, and is run in reverse.
	stops []func(context.Context) error

	hostName  string
	root      host.Root
	boot      host.Boot
	store     *state.Store
	events    *eventOutput
	watchdog  *watchdog.Watchdog
	devices   *monitor.Monitor
	workloads *supervisor.Registry
}

// Start implements [component.Component].
func (r *instance) Start(ctx context.Context, collector component.Host) (err error) {
	r.startOnce.Do(func() {
		for _, start := range []func(context.Context, component.Host) error{r.startEvents, r.startWatching, r.startReacting, r.startKernelLog, r.startReading, r.startAPI} {
			if err = start(ctx, collector); err != nil {
				return
			}
		}
	})
	return err
}

// Shutdown implements [component.Component].
func (r *instance) Shutdown(ctx context.Context) (err error) {
	r.stopOnce.Do(func() {
		r.forget()
		for _, stop := range slices.Backward(r.stops) {
			err = errors.Join(err, stop(ctx))
		}
	})
	return err
}

func (r *instance) onStop(stop func(context.Context) error) { r.stops = append(r.stops, stop) }

func (r *instance) startEvents(ctx context.Context, collector component.Host) (err error) {
	if r.hostName = r.config.HostName; r.hostName == "" {
		if r.hostName, err = os.Hostname(); err != nil {
			return fmt.Errorf("the host has no name, so set host_name: %w", err)
		}
	}
	r.root = host.Root(r.config.RootPath)
	r.boot = r.root.Boot(ctx)

	var storage state.Storage
	if r.config.Storage != nil {
		if storage, err = state.Connect(ctx, collector, *r.config.Storage, r.settings.ID, r.settings.Logger); err != nil {
			return err
		}
	}
	r.store = state.Open(ctx, storage, r.settings.ID, r.boot.ID, r.settings.Logger)
	r.onStop(func(ctx context.Context) error {
		delivering, cancel := context.WithTimeout(ctx, stopPatience)
		defer cancel()
		r.store.Queue().Close(delivering)
		return r.store.Close(ctx, stopPatience)
	})
	r.events, err = newEventOutput(r.config, r.settings, r.hostName, r.store, r.nextLogs)
	return err
}

func (r *instance) startWatching(ctx context.Context, _ component.Host) error {
	r.watchdog = watchdog.New(watchdog.WithJournal(r.events.journal))
	r.devices = monitor.New(monitor.Settings{
		Interval: r.config.CollectionInterval, InitialDelay: r.config.InitialDelay, Timeout: r.config.Timeout,
		Filter: r.config.Devices, Tenants: workloads.New(r.config.Workloads, r.root),
		Assessor: health.NewAssessor(r.config.Health, r.boot.Time), Remembered: r.store.Devices(), Record: r.events.recordDevice, Logger: r.settings.Logger,
	})
	r.workloads = supervisor.NewRegistry(&r.config.Watchdog, supervisor.Settings{
		Root: r.root, Watchdog: r.watchdog, Store: r.store, Devices: r.devices, Logger: r.settings.Logger,
		ReadsKernelLog: r.devices.ReadsKernelLog,
	})
	r.config.Backends.AddTo(r.devices, backend.Settings{
		Interval: r.config.CollectionInterval, Timeout: r.config.Timeout, RootPath: r.config.RootPath,
		Named: r.config.Backends != nil, Processes: r.config.Workloads.MaxProcesses > 0,
		Links: r.config.wantsLinks(), Watched: r.workloads.PIDs, Logger: r.settings.Logger, Watchdog: r.watchdog,
	})
	r.onStop(func(context.Context) error {
		r.workloads.Close()
		r.watchdog.Close()
		return nil
	})
	return r.workloads.Start(ctx)
}

// background runs a function until Shutdown, which waits only a moment for it.
func (r *instance) background(ctx context.Context, run func(context.Context)) {
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		run(running)
	}()
	r.onStop(func(context.Context) error {
		cancel()
		select {
		case <-stopped:
		case <-time.After(stopPatience):
		}
		return nil
	})
}

// startReacting has the workloads, and any recovery, look again whenever a verdict changes.
func (r *instance) startReacting(ctx context.Context, _ component.Host) error {
	var recoveries *recovery.Manager
	if config := r.config.Health.Recovery.Get(); config != nil {
		recoveries = &recovery.Manager{
			Config: config, Monitor: r.devices, Watchdog: r.watchdog, Store: r.store, Logger: r.settings.Logger, RootPath: r.config.RootPath,
		}
		recoveries.Start()
	}
	r.background(ctx, func(ctx context.Context) {
		if recoveries != nil {
			defer recoveries.Close()
		}
		for {
			select {
			case <-r.devices.Verdicts():
			case <-ctx.Done():
				return
			}
			if r.workloads.Reconsider(); recoveries != nil {
				recoveries.Reconsider()
			}
		}
	})
	return nil
}

func (r *instance) startKernelLog(ctx context.Context, _ component.Host) error {
	if config := r.config.KernelLog.Get(); config != nil {
		watcher := &kernelwatch.Watcher{
			Config: *config, Root: r.root, Boot: r.boot, Monitor: r.devices, From: r.store.KernelLog(),
			Killed: r.workloads.KilledForMemory, Retry: r.config.CollectionInterval, Logger: r.settings.Logger,
		}
		r.background(ctx, watcher.Start())
	}
	return nil
}

func (r *instance) startReading(ctx context.Context, collector component.Host) error {
	if r.nextMetrics != nil {
		scraping, cancel := context.WithCancel(context.WithoutCancel(ctx))
		metrics, err := r.newMetricsOutput(scraping)
		if err == nil {
			err = metrics.Start(ctx, collector)
		}
		if err != nil {
			cancel()
			return err
		}
		r.onStop(func(ctx context.Context) error {
			cancel()
			return metrics.Shutdown(ctx)
		})
	}
	r.background(ctx, r.devices.Run)
	return nil
}

func (r *instance) startAPI(ctx context.Context, collector component.Host) error {
	if !r.config.API.HasValue() {
		return nil
	}
	service := &api.Service{Devices: r.devices, Workloads: r.workloads, Flush: func() { r.store.Flush(time.Second) }}
	server, err := api.Start(ctx, r.config.API.Get(), service, collector, r.settings.TelemetrySettings)
	if err == nil {
		r.onStop(func(context.Context) error { return server.Close() })
	}
	return err
}
