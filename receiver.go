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
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/history"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/node"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/nodecondition"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

// instance is one receiver, in one or more pipelines. Each pipeline starts it and shuts it down.
type instance struct {
	config      *Config
	settings    receiver.Settings
	nextMetrics consumer.Metrics
	nextLogs    consumer.Logs
	// unregister removes the instance from its factory.
	unregister func()

	startOnce, stopOnce sync.Once
	// stops has a function for each part that has started. They run in reverse order.
	stops []func(context.Context) error

	hostName string
	problems *problem.List
	store    *state.Store
	history  *history.History
	node     *node.Node
}

// Start implements [component.Component].
func (r *instance) Start(ctx context.Context, collector component.Host) (err error) {
	r.startOnce.Do(func() { err = r.start(ctx, collector) })
	return err
}

// Shutdown implements [component.Component].
func (r *instance) Shutdown(ctx context.Context) (err error) {
	r.stopOnce.Do(func() {
		r.unregister()
		for _, stop := range slices.Backward(r.stops) {
			err = errors.Join(err, stop(ctx))
		}
	})
	return err
}

func (r *instance) onStop(stop func(context.Context) error) { r.stops = append(r.stops, stop) }

func (r *instance) start(ctx context.Context, collector component.Host) error {
	config := r.config
	r.problems = problem.NewList(r.settings.Logger)
	for _, extension := range collector.GetExtensions() {
		if storage, ok := extension.(interface{ Problems() *problem.List }); ok {
			r.problems.Include(storage.Problems())
		}
	}
	r.hostName = config.HostName
	if r.hostName == "" {
		name, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("the host has no name, so set host_name: %w", err)
		}
		r.hostName = name
	}
	if config.API.HasValue() {
		// This comes first, because loading the users' stored targets needs the most memory.
		stopLimiting := api.LimitMemory()
		r.onStop(func(context.Context) error {
			stopLimiting()
			return nil
		})
	}
	root := host.Root(config.RootPath)
	boot := root.Boot(ctx)
	storage, err := r.findStorage(collector)
	if err != nil {
		return err
	}
	r.openStore(ctx, storage, boot.ID)
	events, err := r.newEventOutput(storage)
	if err != nil {
		return err
	}

	condition := nodecondition.New(config.NodeCondition.Get(), r.hostName, r.problems)
	r.node = node.New(node.Settings{
		Interval: config.CollectionInterval, InitialDelay: config.InitialDelay, Timeout: config.Timeout, HostName: r.hostName, Root: root, Boot: boot,
		Backends: config.Backends, Devices: config.Devices, Links: config.wantsLinks(), Workloads: config.Workloads, Jobs: config.Watchdog.Jobs.Enabled,
		Health: config.Health.Rules(), KernelLog: config.KernelLog.Get(), Logger: r.settings.Logger, Problems: r.problems,
		Supervision: &node.Supervision{Targets: &config.Watchdog, Recovery: config.Health.Recovery.Get(), Store: r.store, Recorder: events, OnVerdict: condition.Notify},
	})
	events.targets = r.node.Targets
	r.history.Start(ctx)
	r.onStop(func(ctx context.Context) error {
		r.node.Stop()
		r.history.Close(ctx, node.StopTimeout)
		return nil
	})
	if err := r.node.Start(ctx); err != nil {
		return err
	}
	r.onStop(condition.Start(r.node.DescribeWithoutJobs))
	if err := r.startMetrics(ctx, collector); err != nil {
		return err
	}
	return r.startAPI(ctx, collector)
}

// findStorage returns nil if none is configured.
func (r *instance) findStorage(collector component.Host) (*state.Storage, error) {
	if r.config.Storage == nil {
		return nil, nil
	}
	return state.FindStorage(collector, *r.config.Storage, r.problems)
}

func (r *instance) openStore(ctx context.Context, storage *state.Storage, bootID string) {
	r.store = state.Open(ctx, storage, r.settings.ID, bootID, r.settings.Logger)
	r.onStop(func(ctx context.Context) error {
		delivering, cancel := context.WithTimeout(ctx, node.StopTimeout)
		defer cancel()
		r.store.Queue().Close(delivering)
		return r.store.Close(ctx, writeback.HangTimeout)
	})
}

func (r *instance) startMetrics(ctx context.Context, collector component.Host) error {
	if r.nextMetrics == nil {
		return nil
	}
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
	return nil
}

func (r *instance) startAPI(ctx context.Context, collector component.Host) error {
	if !r.config.API.HasValue() {
		return nil
	}
	service := &api.Service{Devices: r.node, Workloads: r.node.Targets, Problems: r.problems, History: r.history, Flush: func() { r.store.Flush(time.Second) }}
	server, err := api.Start(ctx, r.config.API.Get(), service, collector, r.settings.TelemetrySettings)
	if err == nil {
		r.onStop(func(context.Context) error { return server.Close() })
	}
	return err
}
