//go:build !linux

package cpu

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

func readUsage(ctx context.Context, _ host.Root, p *process.Process, to *device.Readings) (u usage, ok bool) {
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
