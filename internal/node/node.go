// Package node connects the backends, the monitor, the kernel log and the supervisor
// of one host. The receiver and the command line's direct read both use it.
package node

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/jobs"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/recovery"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/workloads"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// StopTimeout is how long shutdown waits for each part that a driver, a disk or a consumer can block.
const StopTimeout = 600 * time.Millisecond

// Settings configures a node.
type Settings struct {
	Interval, InitialDelay, Timeout time.Duration
	HostName                        string
	Root                            host.Root
	Boot                            host.Boot
	// Backends is nil for those that run by default.
	Backends *backends.Config
	Devices  inventory.FilterConfig
	// Links asks for the readings of each NVLink as well as their sums.
	Links     bool
	Workloads workloads.Config
	// Jobs turns on the reporting of jobs.
	Jobs   bool
	Health health.Config
	// KernelLog is nil if the kernel log is not to be read.
	KernelLog *kernellog.Config
	// Supervision is nil for a node that only reads devices.
	Supervision *Supervision
	Logger      *zap.Logger
	Problems    *problem.List
}

// Supervision is what a node needs to store its state, send events, and watch workloads.
type Supervision struct {
	Targets *supervisor.Config
	// Recovery is nil if GPUs are never to be reset.
	Recovery *recovery.Config
	Store    *state.Store
	Recorder Recorder
	// OnVerdict is called after a verdict or the state of a backend has changed. It may be nil, and must not block.
	OnVerdict func()
}

// Recorder stores each change together with its events. Its methods must not block.
type Recorder interface {
	RecordDevice(state.DeviceChange)
	RecordTarget(watchdog.Entry)
}

// Node is one host's devices and watched workloads.
type Node struct {
	*monitor.Monitor
	Watchdog *watchdog.Watchdog
	// Targets is nil without supervision.
	Targets *supervisor.Registry
	// Jobs can find a job even if jobs are not reported.
	Jobs      *jobs.Tracker
	Explainer *evidence.Explainer

	settings Settings
	resolver *workloads.Resolver
	recovery *recovery.Manager

	// jobsMu keeps the updates of jobs in order. jobsTimer is nil unless jobs are being supervised.
	jobsMu    sync.Mutex
	jobsTimer *time.Timer

	cancel  context.CancelFunc
	running sync.WaitGroup
}

// New returns a node that does nothing until it is started.
func New(settings Settings) *Node {
	n := &Node{settings: settings, resolver: workloads.NewResolver(settings.Workloads, settings.Root), cancel: func() {}}
	n.resolver.Problems = settings.Problems
	instances := settings.Backends.Create(backend.Settings{
		Root: settings.Root, Interval: settings.Interval, Timeout: settings.Timeout, Links: settings.Links,
		Processes: settings.Workloads.MaxProcesses > 0, Watched: n, Logger: settings.Logger, Problems: settings.Problems,
	})
	formulas, resettableDrivers := map[device.Backend]health.Formula{}, map[device.Backend]string{}
	for _, instance := range instances {
		formulas[instance.Name] = instance.Formula(&n.settings.Health)
		resettableDrivers[instance.Name] = instance.ResettableDriver
	}
	monitoring := monitor.Settings{
		Runner: runner.Settings{
			Interval: settings.Interval, InitialDelay: settings.InitialDelay, Timeout: settings.Timeout, SilentAfter: settings.Health.SilentAfter,
			Named: settings.Backends != nil, Filter: inventory.NewFilter(settings.Devices), Logger: settings.Logger, Problems: settings.Problems,
		},
		Root: settings.Root, Backends: instances, Assessor: health.NewAssessor(settings.Health, formulas, settings.Boot.Time),
		Workloads: n.resolver, Record: func(state.DeviceChange) {},
	}

	supervision := settings.Supervision
	if supervision == nil {
		n.Watchdog = watchdog.New()
	} else {
		n.Watchdog = watchdog.New(watchdog.WithJournal(supervision.Recorder.RecordTarget))
		monitoring.Stored = supervision.Store.Devices()
		monitoring.Record = supervision.Recorder.RecordDevice
	}
	monitoring.Runner.Watchdog = n.Watchdog
	n.Monitor = monitor.New(monitoring)
	n.Explainer = &evidence.Explainer{Root: settings.Root, Host: settings.HostName, Devices: func(context.Context) []device.Snapshot { return n.Latest().Snapshots }}
	n.Jobs = n.newJobTracker()
	if supervision == nil {
		return n
	}

	n.Explainer.PySpy = supervision.Targets.PySpy
	n.Targets = supervisor.NewRegistry(supervision.Targets, supervisor.Settings{
		Root: settings.Root, Watchdog: n.Watchdog, Store: supervision.Store, Devices: n.Monitor, Logger: settings.Logger,
		ReadsKernelLog: n.ReadsKernelLog, Jobs: n.Jobs, Explainer: n.Explainer, Problems: settings.Problems,
	})
	if supervision.Recovery != nil {
		n.recovery = &recovery.Manager{
			Config: supervision.Recovery, Devices: n.Monitor, Drivers: resettableDrivers, Root: settings.Root,
			Watchdog: n.Watchdog, Store: supervision.Store, Logger: settings.Logger, Problems: settings.Problems,
			SendEvent: func(e *watchdog.Event) { monitoring.Record(state.DeviceChange{Events: []*event.Event{{Watchdog: e}}}) },
		}
	}
	return n
}

// PIDs implements [backend.ProcessSet], with the processes of the watchdog's targets.
func (n *Node) PIDs() []int32 {
	if n.Targets == nil {
		return nil
	}
	return n.Targets.PIDs()
}

// Start starts every part. Call [Node.Stop] afterwards, even after an error.
func (n *Node) Start(ctx context.Context) error {
	settings := &n.settings
	kernelLog := &kernellog.Watcher{Root: settings.Root, Boot: settings.Boot, Sink: n.Monitor, RetryDelay: settings.Interval, Logger: settings.Logger}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	n.cancel = cancel

	if n.Targets != nil {
		if err := n.Targets.Start(ctx); err != nil {
			return err
		}
		if n.recovery != nil {
			n.recovery.Start(running)
		}
		kernelLog.From = settings.Supervision.Store.KernelLog()
		kernelLog.ReadAt = settings.Supervision.Store.KernelLogReadAt()
		kernelLog.OnOOMKill = n.Targets.RecordOOMKill
		n.running.Go(func() { n.followVerdicts(running) })
		n.startJobs()
	}
	if settings.KernelLog != nil {
		kernelLog.Config = *settings.KernelLog
		continues := kernelLog.From > 0
		kernelLog.OnEnd = func(next uint64) {
			n.KernelLogReplayed(continues)
			if n.Targets != nil {
				settings.Supervision.Store.SetKernelLogEnd(next)
			}
		}
		follow := kernelLog.Start()
		n.running.Go(func() { follow(running) })
	}
	n.running.Go(func() { n.resolver.FollowKubelet(running, n.Collections(), settings.Timeout, n.SetKubeletError) })
	n.running.Go(func() { n.Run(running) })
	return nil
}

// followVerdicts has the targets and recovery check again whenever a verdict changes.
func (n *Node) followVerdicts(ctx context.Context) {
	for {
		select {
		case <-n.Verdicts():
		case <-ctx.Done():
			return
		}
		if notify := n.settings.Supervision.OnVerdict; notify != nil {
			notify()
		}
		n.Targets.PollDeviceTargets()
		if n.recovery != nil {
			n.recovery.Reconsider()
		}
	}
}

// Stop stops every part. It does not wait for a read that is blocked in a driver.
func (n *Node) Stop() {
	n.cancel()
	n.stopJobs()
	stopped := make(chan struct{})
	go func() {
		n.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(StopTimeout):
	}
	if n.recovery != nil {
		n.recovery.Close()
	}
	if n.Targets != nil {
		n.Targets.Close()
	}
	n.Watchdog.Close()
}
