package cpu

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// readMemory reports false for a process with no memory: a zombie or a kernel thread.
func readMemory(ctx context.Context, p *process.Process, to *device.Readings) (resident float64, ok bool) {
	memory, err := p.MemoryInfoExWithContext(ctx)
	if err != nil || memory.VMS == 0 {
		return 0, false
	}
	to.Add(device.MemoryVirtual, float64(memory.VMS))
	to.Add(device.MemoryPrivate, float64(memory.RSS-memory.Shared))
	return float64(memory.RSS), true
}
