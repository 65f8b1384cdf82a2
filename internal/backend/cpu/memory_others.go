//go:build !linux

package cpu

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func readMemory(ctx context.Context, p *process.Process, to *device.Readings) (resident float64, ok bool) {
	memory, err := p.MemoryInfoWithContext(ctx)
	if err != nil {
		return 0, false
	}
	to.Add(device.MemoryVirtual, float64(memory.VMS))
	return float64(memory.RSS), true
}
