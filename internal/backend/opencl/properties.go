package opencl

import (
	"encoding/binary"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
)

// These numbers come from cl.h and cl_ext.h. NVIDIA's PCI properties are in neither file, so their numbers come from hwloc.
const (
	deviceType        reader.Property = 0x1000
	maxComputeUnits   reader.Property = 0x1002
	maxClockFrequency reader.Property = 0x100C
	maxMemAllocSize   reader.Property = 0x1010
	globalMemSize     reader.Property = 0x101F
	localMemSize      reader.Property = 0x1023
	deviceAvailable   reader.Property = 0x1027
	compilerAvailable reader.Property = 0x1028
	deviceName        reader.Property = 0x102B
	deviceVendor      reader.Property = 0x102C
	driverVersion     reader.Property = 0x102D
	hostUnifiedMemory reader.Property = 0x1035
	nativeFloatWidth  reader.Property = 0x103A

	uuidKHR       reader.Property = 0x106A
	pciBusInfoKHR reader.Property = 0x410F

	capabilityMajorNV reader.Property = 0x4000
	capabilityMinorNV reader.Property = 0x4001
	pciBusNV          reader.Property = 0x4008
	pciSlotNV         reader.Property = 0x4009
	pciDomainNV       reader.Property = 0x400A

	topologyAMD     reader.Property = 0x4037
	boardNameAMD    reader.Property = 0x4038
	simdsPerUnitAMD reader.Property = 0x4040
	simdWidthAMD    reader.Property = 0x4041
)

// The bits of deviceType.
const (
	typeCPU = 1 << 1
	typeGPU = 1 << 2
)

// Request lists the properties that this package interprets.
var Request = reader.Request{
	Properties: []reader.Property{
		deviceType, deviceName, deviceVendor, driverVersion, hostUnifiedMemory, deviceAvailable, compilerAvailable,
		globalMemSize, localMemSize, maxMemAllocSize, maxClockFrequency, maxComputeUnits, nativeFloatWidth,
	},
	ByExtension: map[string][]reader.Property{
		"cl_khr_device_uuid":            {uuidKHR},
		"cl_khr_pci_bus_info":           {pciBusInfoKHR},
		"cl_nv_device_attribute_query":  {capabilityMajorNV, capabilityMinorNV, pciBusNV, pciSlotNV, pciDomainNV},
		"cl_amd_device_attribute_query": {topologyAMD, boardNameAMD, simdsPerUnitAMD, simdWidthAMD},
	},
}

// properties holds the values that one platform reports for one device.
type properties reader.Device

func (p properties) text(property reader.Property) string { return reader.Text(p[property]) }

// number reads a cl_uint, a cl_bool or a cl_ulong.
func (p properties) number(property reader.Property) (uint64, bool) {
	switch value := p[property]; len(value) {
	case 4:
		return uint64(binary.NativeEndian.Uint32(value)), true
	case 8:
		return binary.NativeEndian.Uint64(value), true
	default:
		return 0, false
	}
}

func (p properties) numberOrZero(property reader.Property) uint64 {
	value, _ := p.number(property)
	return value
}

func (p properties) hasType(typeBit uint64) bool { return p.numberOrZero(deviceType)&typeBit != 0 }
