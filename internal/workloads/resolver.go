package workloads

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

// Resolver adds names, containers, pods and jobs to the pids that backends report. It is safe for concurrent use.
type Resolver struct {
	// Problems may be nil. Set it before the first use.
	Problems *problem.List

	config Config
	root   host.Root
	// seesHostPIDs is false in a container that has a pid namespace of its own.
	seesHostPIDs bool

	allocations atomic.Pointer[allocations]
	slurm       slurmAllocations
	// lastSeen holds the processes of the last report that had any. A process
	// that uses a GPU already has its final program and cgroup, so they are read once.
	lastSeen       atomic.Pointer[map[int]device.Process]
	errorProcesses processCache
}

// NewResolver returns a resolver that has no allocations until [Resolver.FollowKubelet] runs.
func NewResolver(config Config, root host.Root) *Resolver {
	r := &Resolver{config: config, root: root, seesHostPIDs: root.InHostPIDNamespace()}
	r.slurm = slurmAllocations{root: root, finder: root.NewSlurmFinder(), jobs: map[string]*slurmJob{}}
	r.lastSeen.Store(&map[int]device.Process{})
	return r
}

// Describe identifies each device's processes and adds its allocations.
func (r *Resolver) Describe(devices []health.Observation) {
	allocated := r.allocations.Load()
	for i := range devices {
		devices[i].Allocations = allocated.of(&devices[i].Identity)
	}
	r.identifyProcesses(devices)
	if r.config.MaxProcesses > 0 {
		r.slurm.addTo(devices, r.Problems)
	}
}

// identifyProcesses keeps the processes that use the most GPU memory, if there are more than max_processes.
func (r *Resolver) identifyProcesses(devices []health.Observation) {
	type use struct {
		device  *health.Observation
		process device.Process
		memory  float64
	}
	var uses []use
	for i := range devices {
		o := &devices[i]
		for _, process := range o.Processes {
			memory, _ := process.Readings.Value(device.MemoryUsed)
			uses = append(uses, use{o, process, memory})
		}
		o.Processes = nil
	}
	if len(uses) == 0 {
		return
	}
	slices.SortStableFunc(uses, func(a, b use) int { return cmp.Compare(b.memory, a.memory) })

	remaining := r.config.MaxProcesses
	identified := map[int]device.Process{}
	for _, u := range uses {
		if remaining == 0 {
			u.device.Omitted.OverLimit++
			continue
		}
		process, ok := identified[u.process.PID]
		if !ok {
			process = r.identify(u.process.PID)
			identified[u.process.PID] = process
		}
		if process.PID == 0 {
			u.device.Omitted.Unidentified++
			continue
		}
		process.Readings = u.process.Readings
		u.device.Processes = append(u.device.Processes, process)
		remaining--
	}
	r.lastSeen.Store(&identified)
}

// identify returns the zero Process for a pid that may belong to another pid namespace, where the same number is another process.
func (r *Resolver) identify(pid int) device.Process {
	if pid <= 0 || (!r.seesHostPIDs && !r.root.HasOpen(int32(pid), "/dev/nvidia") && !r.root.HasOpen(int32(pid), "/dev/dri/")) {
		return device.Process{}
	}
	process, _ := r.root.Describe(context.Background(), int32(pid), (*r.lastSeen.Load())[pid])
	return process
}
