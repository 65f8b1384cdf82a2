package opencl

import (
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
)

var sensors = [...]struct {
	sensor   device.Sensor
	property reader.Property
	scale    float64
}{
	{device.OpenCLAvailable, deviceAvailable, 1},
	{device.OpenCLCompiler, compilerAvailable, 1},
	{device.OpenCLGlobalMemory, globalMemSize, 1},
	{device.OpenCLLocalMemory, localMemSize, 1},
	{device.OpenCLLargestAllocation, maxMemAllocSize, 1},
	{device.OpenCLClockLimit, maxClockFrequency, 1e6},
	{device.OpenCLComputeUnits, maxComputeUnits, 1},
}

func (p properties) readings(kind device.Kind) device.Readings {
	var readings device.Readings
	for _, row := range sensors {
		if value, ok := p.number(row.property); ok {
			readings.Add(row.sensor, float64(value)*row.scale)
		}
	}
	if memory, ok := backend.PlausibleValue(readings, device.OpenCLGlobalMemory); ok && kind == device.KindGPU {
		readings.Add(device.MemoryTotal, memory)
	}
	units, hasUnits := backend.PlausibleValue(readings, device.OpenCLComputeUnits)
	clock, hasClock := backend.PlausibleValue(readings, device.OpenCLClockLimit)
	if lanes := p.lanes(); hasUnits && hasClock && lanes > 0 && lanes <= maxLanes {
		// A multiply-add is two operations.
		readings.Add(device.OpenCLEstimatedFLOPS, units*clock*float64(lanes)*2)
	}
	return readings
}

// maxLanes is the largest plausible number of lanes. A larger value is a marker for "no value".
const maxLanes = 1024

// vendorLanes is used for GPUs whose drivers do not report their lanes. word is matched against the vendor's name.
var vendorLanes = [...]struct {
	word  string
	lanes uint64
}{{"NVIDIA", 128}, {"Advanced Micro Devices", 64}, {"AMD", 64}, {"Intel", 8}, {"Apple", 128}}

// lanes is how many single-precision numbers a compute unit works on at once.
// OpenCL has no property for that: most GPUs report 1 as their vector width.
func (p properties) lanes() uint64 {
	if !p.hasType(typeGPU) {
		return p.numberOrZero(nativeFloatWidth)
	}
	if major, ok := p.number(capabilityMajorNV); ok {
		return cudaCores(major, p.numberOrZero(capabilityMinorNV))
	}
	if lanes := p.numberOrZero(simdsPerUnitAMD) * p.numberOrZero(simdWidthAMD); lanes > 0 {
		return lanes
	}
	vendor := p.text(deviceVendor)
	for _, row := range vendorLanes {
		if strings.Contains(vendor, row.word) {
			return row.lanes
		}
	}
	return p.numberOrZero(nativeFloatWidth)
}

// cudaCores returns the number of CUDA cores in one multiprocessor, by compute capability.
func cudaCores(major, minor uint64) uint64 {
	switch {
	case major == 3:
		return 192
	case major == 7, minor == 0 && (major == 6 || major == 8):
		return 64
	default:
		return 128
	}
}
