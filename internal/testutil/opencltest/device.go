package opencltest

import (
	"encoding/binary"
	"fmt"
	"maps"
	"strings"

	"github.com/google/uuid"
)

// Property is a cl_device_info.
type Property uint32

// The properties that tests change.
const (
	Type              Property = 0x1000
	ComputeUnits      Property = 0x1002
	ClockMHz          Property = 0x100C
	LargestAllocation Property = 0x1010
	GlobalMemory      Property = 0x101F
	LocalMemory       Property = 0x1023
	Available         Property = 0x1027
	Compiler          Property = 0x1028
	Name              Property = 0x102B
	Vendor            Property = 0x102C
	DriverVersion     Property = 0x102D
	Extensions        Property = 0x1030
	UnifiedMemory     Property = 0x1035
	FloatWidth        Property = 0x103A
)

// Device holds the raw bytes of each property. Its methods return a modified copy.
type Device map[Property][]byte

// GPU returns a healthy GPU with 8 GiB and 40 compute units at 1500 MHz. It has no UUID and no PCI address.
func GPU(vendor, name string) Device {
	return Device{}.Text(Name, name).Text(Vendor, vendor).Text(DriverVersion, "1.2.3").Long(Type, 1<<2).
		Int(Available, 1).Int(Compiler, 1).Int(UnifiedMemory, 0).Int(ComputeUnits, 40).Int(ClockMHz, 1500).Int(FloatWidth, 1).
		Long(GlobalMemory, 8<<30).Long(LocalMemory, 64<<10).Long(LargestAllocation, 2<<30)
}

// CPU returns a CPU device with the same values as [GPU] and a vector width of 8.
func CPU(name string) Device {
	return GPU("GenuineIntel", name).Long(Type, 1<<1).Int(FloatWidth, 8).Int(UnifiedMemory, 1)
}

// NVIDIA returns a [GPU] as NVIDIA's driver reports it, with compute capability 9.0. The id is "GPU-" and a UUID, or empty for an
// old driver.
func NVIDIA(name, id string) Device {
	d := GPU("NVIDIA Corporation", name).Extension("cl_nv_device_attribute_query").Int(0x4000, 9).Int(0x4001, 0)
	if id == "" {
		return d
	}
	return d.UUID(strings.TrimPrefix(id, "GPU-"))
}

// UUID adds cl_khr_device_uuid.
func (d Device) UUID(text string) Device {
	id := uuid.MustParse(text)
	return d.Extension("cl_khr_device_uuid").Bytes(0x106A, id[:])
}

// At adds cl_khr_pci_bus_info, for an address such as 0000:03:00.0.
func (d Device) At(address string) Device {
	var parts [4]uint32
	if _, err := fmt.Sscanf(address, "%x:%x:%x.%x", &parts[0], &parts[1], &parts[2], &parts[3]); err != nil {
		panic(err)
	}
	info, _ := binary.Append(nil, binary.NativeEndian, parts) // An array has a fixed size.
	return d.Extension("cl_khr_pci_bus_info").Bytes(0x410F, info)
}

// Extension adds to the device's extensions.
func (d Device) Extension(name string) Device {
	return d.Text(Extensions, strings.TrimSuffix(string(d[Extensions]), "\x00")+name+" ")
}

// Int sets a cl_uint or a cl_bool.
func (d Device) Int(property Property, value uint32) Device {
	return d.Bytes(property, binary.NativeEndian.AppendUint32(nil, value))
}

// Long sets a cl_ulong.
func (d Device) Long(property Property, value uint64) Device {
	return d.Bytes(property, binary.NativeEndian.AppendUint64(nil, value))
}

// Text sets a string.
func (d Device) Text(property Property, value string) Device {
	return d.Bytes(property, []byte(value+"\x00"))
}

// Bytes sets any property. A nil value makes the property unsupported.
func (d Device) Bytes(property Property, value []byte) Device {
	d = maps.Clone(d)
	if value == nil {
		delete(d, property)
	} else {
		d[property] = value
	}
	return d
}
