package cuda

import (
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// addShares gives a device each of its processes once, with a share that can be believed.
func addShares(to *backend.Observation, listed *wire.Processes) {
	if listed == nil || len(listed.Uses) == 0 {
		return
	}
	uses, whole := merged(listed.Uses), to.Readings
	var memory, busy float64
	for _, use := range uses {
		if device.MemoryUsed.Plausible(use.Memory) {
			memory += use.Memory
		}
		if device.ComputeUtilization.Plausible(use.Busy) {
			busy += use.Busy
		}
	}
	size, hasSize := whole.Value(device.MemoryTotal)
	// Processes that take turns are each seen as busy for all the time that they waited.
	allBusy, ok := whole.Value(device.ComputeUtilization)
	if !ok || !device.ComputeUtilization.Plausible(allBusy) {
		allBusy = 1
	}
	scale := 1.0
	if busy > allBusy {
		scale = allBusy / busy
	}

	to.Processes = make([]device.Process, len(uses))
	for i, use := range uses {
		p := &to.Processes[i]
		p.PID = int(use.PID)
		if device.MemoryUsed.Plausible(use.Memory) && (!hasSize || memory <= size) {
			p.Readings.Add(device.MemoryUsed, use.Memory)
		} else {
			to.Rejected++
		}
		if device.ComputeUtilization.Plausible(use.Busy) {
			p.Readings.Add(device.ComputeUtilization, use.Busy*scale)
		} else if use.Busy != wire.Unknown {
			to.Rejected++
		}
	}
}

// merged takes a process that both computes and draws once, since each list gives all its memory.
// Entries whose pid is a marker are different processes.
func merged(uses []wire.Use) []wire.Use {
	once, seen := make([]wire.Use, 0, len(uses)), make(map[int32]bool, len(uses))
	for _, use := range uses {
		if use.PID <= 0 || !seen[use.PID] {
			once, seen[use.PID] = append(once, use), true
		}
	}
	return once
}
