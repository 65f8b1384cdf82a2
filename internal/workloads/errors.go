package workloads

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// Attribute adds to an error whose work it affected. The snapshots are of its device and that device's MIG instances.
func (r *Resolver) Attribute(err *device.Error, snapshots []*device.Snapshot) {
	// A pid from before the collector started may belong to another process by now.
	if err.Replayed {
		return
	}
	var owners []device.Owner
	var allocated []device.Allocation
	someOmitted := false
	for _, s := range snapshots {
		if s.GPUInstance.Known && err.GPUInstance.Known && s.GPUInstance != err.GPUInstance {
			continue
		}
		for i := range s.Processes {
			// The error may have ended the process, so the last read is a better source than /proc.
			if p := &s.Processes[i]; p.PID == err.PID {
				err.Executable = p.Name
				err.Owner = p.Owner
				err.Allocation = commonValue(s.Allocations)
				return
			}
			owners = append(owners, s.Processes[i].Owner)
		}
		if s.Parent != "" && len(s.Allocations) == 0 {
			// The error may have been on this instance, which no container has.
			allocated = append(allocated, device.Allocation{})
		}
		allocated = append(allocated, s.Allocations...)
		someOmitted = someOmitted || s.Omitted != device.Omitted{}
	}
	err.Allocation = commonValue(allocated)
	if err.PID != 0 {
		p := r.identifyCached(err.PID)
		// The kernel log may have named a process that is gone now.
		err.Executable = cmp.Or(p.Name, err.Executable)
		err.Owner = cmp.Or(err.Owner, p.Owner)
	} else if !someOmitted {
		err.Owner = commonValue(owners)
	}
}

// cacheLifetime is how long the processes in errors are remembered, because a storm of errors repeats the same few pids.
const cacheLifetime = time.Second

type processCache struct {
	mu        sync.Mutex
	createdAt time.Time
	byPID     map[int]device.Process
}

func (r *Resolver) identifyCached(pid int) device.Process {
	cache := &r.errorProcesses
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Since(cache.createdAt) > cacheLifetime {
		cache.createdAt = time.Now()
		cache.byPID = map[int]device.Process{}
	}
	process, ok := cache.byPID[pid]
	if !ok {
		process = r.identify(pid)
		cache.byPID[pid] = process
	}
	return process
}

// commonValue returns the value that all elements have, or the zero value if they differ.
func commonValue[T comparable](all []T) (zero T) {
	if len(all) == 0 || slices.ContainsFunc(all, func(other T) bool { return other != all[0] }) {
		return zero
	}
	return all[0]
}
