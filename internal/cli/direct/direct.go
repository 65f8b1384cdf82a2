// Package direct reads and judges the host's devices with no collector.
package direct

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernelwatch"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/workloads"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// reads is as many as the slowest condition needs to become a verdict.
	reads = 3
	gap   = 200 * time.Millisecond
	// longestRead is above a collector's deadline: sound drivers block for 6 s, and here there is no later read to take a verdict back.
	longestRead = 10 * time.Second
	// stopPatience is how long a backend that is stuck in the kernel is waited for.
	stopPatience = time.Second
)

// Settings says what to read.
type Settings struct {
	RootPath string
	// Backends is nil for those that the host has.
	Backends *backends.Config
	// Timeout is when to answer with what is known so far.
	Timeout time.Duration
	// Processes asks what runs on each GPU.
	Processes bool
}

// Read returns once every device has been read three times, or has failed to be.
func Read(ctx context.Context, settings Settings) client.Devices {
	root, logger, dog := host.Root(settings.RootPath), zap.NewNop(), watchdog.New()
	defer dog.Close()
	boot, deadline := root.Boot(ctx), min(longestRead, settings.Timeout/3)
	config := workloads.DefaultConfig()
	// Its socket is for root alone, and has no bearing on health.
	config.Kubelet.Enabled = false
	devices := monitor.New(monitor.Settings{
		Interval: gap, Timeout: deadline, Assessor: health.NewAssessor(health.DefaultConfig(), boot.Time),
		Tenants: workloads.New(config, root), Record: func(state.DeviceChange) {}, Logger: logger,
	})
	settings.Backends.AddTo(devices, backend.Settings{
		Interval: gap, Timeout: deadline, RootPath: settings.RootPath, Named: settings.Backends != nil, Processes: settings.Processes,
		Watched: func() []int32 { return nil }, Logger: logger, Watchdog: dog,
	})
	kernel := &kernelwatch.Watcher{Root: root, Boot: boot, Monitor: devices, Killed: func(int32) {}, Retry: settings.Timeout, Logger: logger}

	defer background(ctx, kernel.Start(), devices.Run)()
	await(ctx, devices, settings.Timeout)
	found := devices.Describe()
	// The only process is this one.
	found.Devices = slices.DeleteFunc(found.Devices, func(s device.Snapshot) bool { return s.Kind == device.KindProcess })
	return found
}

func background(ctx context.Context, parts ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, run := range parts {
		running.Go(func() { run(ctx) })
	}
	return func() {
		cancel()
		patience, stopped := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
		go func() {
			running.Wait()
			stopped()
		}()
		<-patience.Done()
	}
}

// await counts only the reads that come once every backend has started. The kernel
// log is replayed from then, and an old error stands only if a later read agrees with it.
func await(ctx context.Context, devices *monitor.Monitor, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	counts := map[string]int{}
	var since time.Time
	for {
		select {
		case <-devices.Ready():
		case <-ctx.Done():
			return
		}
		news, all := devices.Take().Snapshots, devices.Describe()
		if slices.ContainsFunc(all.Backends, func(b client.Backend) bool { return b.Starting }) {
			continue
		}
		since = cmp.Or(since, all.Time)
		for i := range news {
			if news[i].Fault.Reason != device.ReasonNotRead {
				counts[news[i].ID]++
			}
		}
		// An error sets off a read of its own, so three can come in less time.
		if all.Time.Sub(since) > gap && !slices.ContainsFunc(all.Devices, func(s device.Snapshot) bool { return counts[s.ID] < reads }) {
			return
		}
	}
}
