package workloads

import (
	"slices"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// Attribute says whose work an error hit. The snapshots are those of its device and of that device's MIG instances.
func (t *Tenants) Attribute(err *device.Error, snapshots []*device.Snapshot) {
	// A pid from before the collector started may be anyone's by now.
	if err.Replayed {
		return
	}
	var owners []device.Owner
	var allocated []device.Allocation
	unseen := false
	for _, s := range snapshots {
		if s.GPUInstance.Known && err.GPUInstance.Known && s.GPUInstance != err.GPUInstance {
			continue
		}
		for i := range s.Processes {
			// The error may have ended the process, so what the last read found goes first.
			if p := &s.Processes[i]; p.PID == err.PID {
				err.Executable, err.Owner, err.Allocation = p.Name, p.Owner, sole(s.Allocations)
				return
			}
			owners = append(owners, s.Processes[i].Owner)
		}
		if s.Parent != "" && len(s.Allocations) == 0 {
			// The error may as well be of this instance, which is nobody's.
			allocated = append(allocated, device.Allocation{})
		}
		allocated, unseen = append(allocated, s.Allocations...), unseen || s.Omitted != device.Omitted{}
	}
	err.Allocation = sole(allocated)
	if err.PID != 0 {
		p := t.named(err.PID)
		err.Executable, err.Owner = p.Name, p.Owner
	} else if !unseen {
		err.Owner = sole(owners)
	}
}

// namedFor is how long the pids that errors name are remembered, since a storm names the same few.
const namedFor = time.Second

// namedProcesses holds the processes that errors have named since some time.
type namedProcesses struct {
	mu    sync.Mutex
	since time.Time
	byPID map[int]device.Process
}

func (t *Tenants) named(pid int) device.Process {
	n := &t.namedInErrors
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.since) > namedFor {
		n.since, n.byPID = time.Now(), map[int]device.Process{}
	}
	process, known := n.byPID[pid]
	if !known {
		process = t.identify(pid)
		n.byPID[pid] = process
	}
	return process
}

// sole returns the value that all have, or nothing if they differ.
func sole[T comparable](all []T) (none T) {
	if len(all) == 0 || slices.ContainsFunc(all, func(other T) bool { return other != all[0] }) {
		return none
	}
	return all[0]
}
