package opencl

import (
	"fmt"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
)

// Target is a device on which a kernel can run.
type Target struct {
	device.Identity
	Handle uintptr
	// Memory and LargestAllocation are in bytes.
	Memory, LargestAllocation uint64
	UsesHostMemory            bool
}

// Targets returns the devices with the ids that the backend gives them. Where the
// backend reports several processor devices as one, they are cpu, cpu.2 and so on.
func Targets(platforms []reader.Platform) (targets []Target) {
	listed := listPlatformDevices(platforms)
	chosen := chooseDevices(listed)
	cpus := 0
	for _, d := range listed {
		isCPU := d.Kind == device.KindCPU && d.platform == chosen[d.ID].platform
		if !isCPU && d != chosen[d.ID] {
			continue
		}
		target := Target{
			Identity: d.Identity, Handle: d.handle, Memory: d.numberOrZero(globalMemSize),
			LargestAllocation: d.numberOrZero(maxMemAllocSize), UsesHostMemory: isCPU || d.Integrated,
		}
		if isCPU {
			cpus++
		}
		if isCPU && cpus > 1 {
			target.ID = fmt.Sprintf("%s.%d", d.ID, cpus)
		}
		targets = append(targets, target)
	}
	return targets
}
