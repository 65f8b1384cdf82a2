package cpu

import (
	"context"

	"github.com/prometheus/procfs"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// readUsage reports false for a process with no memory: a zombie or a kernel thread.
func readUsage(ctx context.Context, root host.Root, p *process.Process, to *device.Readings) (u usage, ok bool) {
	// This one file has both the CPU times and the thread count. gopsutil would read two files.
	stat, err := root.Stat(p.Pid)
	if err != nil {
		return u, false
	}
	memory, err := p.MemoryInfoExWithContext(ctx)
	if err != nil || memory.VMS == 0 {
		return u, false
	}
	to.Add(device.MemoryVirtual, float64(memory.VMS))
	to.Add(device.MemoryPrivate, float64(memory.RSS-memory.Shared))
	to.Add(device.Threads, float64(stat.NumThreads))
	return usage{user: procfs.ProcStat{UTime: stat.UTime}.CPUTime(), system: procfs.ProcStat{STime: stat.STime}.CPUTime(), resident: float64(memory.RSS)}, true
}
