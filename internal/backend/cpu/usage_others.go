//go:build !linux

package cpu

import (
	"context"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

func readUsage(ctx context.Context, _ host.Root, pid int32, to *device.Readings) (u usage, ok bool) {
	p := &process.Process{Pid: pid}
	times, err := p.TimesWithContext(ctx)
	if err != nil {
		return u, false
	}
	memory, err := p.MemoryInfoWithContext(ctx)
	if err != nil {
		return u, false
	}
	to.Add(device.MemoryVirtual, float64(memory.VMS))
	if threads, err := p.NumThreadsWithContext(ctx); err == nil {
		to.Add(device.Threads, float64(threads))
	}
	return usage{user: times.User, system: times.System, resident: float64(memory.RSS)}, true
}

func readMemory(ctx context.Context, _ host.Root) (memory, error) {
	read, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return memory{}, err
	}
	return memory{total: float64(read.Total), available: float64(read.Available)}, nil
}

func readCPUTimes(ctx context.Context, _ host.Root) (times cpu.TimesStat, ok bool) {
	all, _ := cpu.TimesWithContext(ctx, false)
	if len(all) == 0 {
		return times, false
	}
	return all[0], true
}
