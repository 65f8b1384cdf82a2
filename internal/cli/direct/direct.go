// Package direct reads and judges the host's devices with no collector.
package direct

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/node"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/workloads"
)

const (
	// reads is the number of reads that gives a rate of errors three times, which a verdict needs.
	reads = 4
	gap   = 200 * time.Millisecond
	// maxReadTimeout is longer than a collector's default: a healthy driver
	// can block for 6 s, and here no later read could correct the verdict.
	maxReadTimeout = 10 * time.Second
)

// Settings configures a direct read.
type Settings struct {
	RootPath string
	// Backends is nil for those that run by default.
	Backends *backends.Config
	// Timeout is when to return what is known so far.
	Timeout time.Duration
	// Processes asks for the processes on each GPU.
	Processes bool
	// Quick reads each device only twice, and does not wait on a host with no GPU.
	Quick bool
}

// Read reads the devices with a [Reader] of its own.
func Read(ctx context.Context, settings Settings) client.Devices {
	r := Start(ctx, settings)
	defer r.Stop()
	return r.Read(ctx)
}

// Reader reads the devices until it is stopped.
type Reader struct {
	node     *node.Node
	settings Settings
}

// Start starts reading the devices.
func Start(ctx context.Context, settings Settings) *Reader {
	root := host.Root(settings.RootPath)
	// The kubelet is left out: only root can use its socket, and it does not affect health.
	var processes workloads.Config
	if settings.Processes {
		processes.MaxProcesses = workloads.DefaultConfig().MaxProcesses
	}
	n := node.New(node.Settings{
		Interval: gap, Timeout: min(maxReadTimeout, settings.Timeout/3), Root: root, Boot: root.Boot(ctx), Backends: settings.Backends,
		Workloads: processes, Jobs: settings.Processes,
		Health: health.DefaultConfig(), KernelLog: &kernellog.Config{}, Logger: zap.NewNop(), Problems: problem.NewList(zap.NewNop()),
	})
	_ = n.Start(ctx) // Only supervision can fail to start.
	return &Reader{node: n, settings: settings}
}

// Stop closes the devices.
func (r *Reader) Stop() { r.node.Stop() }

// Read returns once every device has been read four more times, or has failed to be read. A slow driver is read only once.
func (r *Reader) Read(ctx context.Context) client.Devices {
	waitForReads(ctx, r.node, &r.settings)
	found := r.node.Describe()
	// The only process is this one.
	found.Devices = slices.DeleteFunc(found.Devices, func(s device.Snapshot) bool { return s.Kind == device.KindProcess })
	return found
}

// Snapshots is a quicker [Read], for the load and the processes of the GPUs. It misses the faults that need several reads.
func Snapshots(ctx context.Context) []device.Snapshot {
	return Read(ctx, Settings{RootPath: "/", Timeout: maxReadTimeout, Processes: true, Quick: true}).Devices
}

// waitForReads counts only the reads after every backend has started. The kernel log
// is replayed from then on, and an old error counts only if a later read confirms it.
func waitForReads(ctx context.Context, n *node.Node, settings *Settings) {
	ctx, cancel := context.WithTimeout(ctx, settings.Timeout)
	defer cancel()
	counts := map[string]int{}
	var allStartedAt time.Time
	for {
		select {
		case <-n.Ready():
		case <-ctx.Done():
			return
		}
		read := n.Take().Snapshots
		all := n.Describe()
		if slices.ContainsFunc(all.Backends, func(b client.Backend) bool { return b.Starting }) {
			continue
		}
		if settings.Quick && (!n.HasGPU() || !allStartedAt.IsZero() && all.Time.Sub(allStartedAt) > gap/2) {
			return
		}
		allStartedAt = cmp.Or(allStartedAt, all.Time)
		for i := range read {
			if read[i].Fault.Reason != device.ReasonNotRead {
				counts[read[i].ID]++
			}
		}
		allRead := !slices.ContainsFunc(all.Devices, func(s device.Snapshot) bool { return counts[s.ID] < reads })
		// An error causes an extra read, so the reads can take less time than the conditions need.
		if all.Time.Sub(allStartedAt) > gap && (allRead || all.Problem(client.ProblemSlowDriver) != nil) {
			return
		}
	}
}
