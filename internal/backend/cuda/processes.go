package cuda

import (
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// addProcesses adds each of a device's processes once, with its plausible readings.
func addProcesses(to *health.Observation, listed *wire.Processes) {
	if listed == nil || len(listed.List) == 0 {
		return
	}
	uses := withoutDuplicates(listed.List)
	var memory, busy float64
	for _, use := range uses {
		if device.MemoryUsed.Plausible(use.Memory) {
			memory += use.Memory
		}
		if device.ComputeUtilization.Plausible(use.Utilization) {
			busy += use.Utilization
		}
	}
	size, hasSize := to.Readings.Value(device.MemoryTotal)
	// Processes that share the GPU by time slices each count their waiting time as busy, so the sum is scaled down.
	deviceBusy, ok := to.Readings.Value(device.ComputeUtilization)
	if !ok || !device.ComputeUtilization.Plausible(deviceBusy) {
		deviceBusy = 1
	}
	scale := 1.0
	if busy > deviceBusy {
		scale = deviceBusy / busy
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
		if device.ComputeUtilization.Plausible(use.Utilization) {
			p.Readings.Add(device.ComputeUtilization, use.Utilization*scale)
		} else if use.Utilization != wire.UnknownUtilization {
			to.Rejected++
		}
	}
}

// withoutDuplicates lists a process once if it is in both the compute and the graphics list, since each gives all its memory.
// Entries with an invalid pid are different processes.
func withoutDuplicates(uses []wire.Process) []wire.Process {
	once := make([]wire.Process, 0, len(uses))
	seen := make(map[int32]bool, len(uses))
	for _, use := range uses {
		if use.PID <= 0 || !seen[use.PID] {
			once = append(once, use)
			seen[use.PID] = true
		}
	}
	return once
}
