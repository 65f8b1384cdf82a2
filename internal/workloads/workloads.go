package workloads

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// Tenants names what backends know only by pid or not at all. It is safe for concurrent use.
type Tenants struct {
	config Config
	root   host.Root
	// host points gopsutil at the root.
	host     context.Context
	seesHost bool

	allocations atomic.Pointer[allocations]
	// known holds the processes of the last report that had any. One that is on a GPU has its program and its cgroup.
	known         atomic.Pointer[map[int]device.Process]
	namedInErrors namedProcesses
}

// New returns tenants that know of no allocation until [Tenants.FollowKubelet] runs.
func New(config Config, root host.Root) *Tenants {
	t := &Tenants{config: config, root: root, host: root.Context(context.Background()), seesHost: root.SeesHost()}
	t.known.Store(&map[int]device.Process{})
	return t
}

// Describe names each device's processes, keeps to the limit on them, and adds its allocations.
func (t *Tenants) Describe(devices []backend.Observation) {
	type use struct {
		on      *backend.Observation
		process device.Process
		memory  float64
	}
	var uses []use
	allocated := t.allocations.Load()
	for i := range devices {
		o := &devices[i]
		o.Allocations = allocated.of(&o.Identity)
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

	room, described := t.config.MaxProcesses, map[int]device.Process{}
	for _, u := range uses {
		if room == 0 {
			u.on.Omitted.OverLimit++
			continue
		}
		process, known := described[u.process.PID]
		if !known {
			process = t.identify(u.process.PID)
			described[u.process.PID] = process
		}
		if process.PID == 0 {
			u.on.Omitted.Unidentified++
			continue
		}
		process.Readings = u.process.Readings
		u.on.Processes, room = append(u.on.Processes, process), room-1
	}
	t.known.Store(&described)
}

// identify returns nothing for a pid that may be another namespace's, where the same number is another process.
func (t *Tenants) identify(pid int) device.Process {
	known := (*t.known.Load())[pid]
	if pid <= 0 || (!t.seesHost && !t.root.HasOpen(int32(pid), "/dev/nvidia")) {
		return device.Process{}
	}
	process, _ := t.root.Describe(t.host, int32(pid), known)
	return process
}
