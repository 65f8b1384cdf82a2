package opencl

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// macOSName converts a GPU's name to the name that macOS uses.
// The name is the only way to match an OpenCL GPU with a Metal GPU.
var macOSName = strings.NewReplacer("(R)", "", "(TM)", "", " Compute Engine", "")

// identity leaves the id empty for a GPU that has neither an NVIDIA UUID nor a PCI address.
func (p properties) identity() device.Identity {
	identity := device.Identity{
		Backend: device.BackendOpenCL, Index: -1, Vendor: p.text(deviceVendor), Driver: p.text(driverVersion),
		// AMD's device name is the name of the instruction set, such as gfx1100.
		Name: cmp.Or(p.text(boardNameAMD), p.text(deviceName)),
	}
	// Some drivers set the bits of all types. Such a device is not a CPU.
	if p.hasType(typeCPU) && !p.hasType(typeGPU) {
		identity.ID = "cpu"
		identity.Kind = device.KindCPU
		return identity
	}
	identity.Kind = device.KindGPU
	identity.Integrated = p.numberOrZero(hostUnifiedMemory) == 1
	identity.PCIAddress = p.pciAddress()
	identity.ID = cmp.Or(p.nvidiaID(), identity.PCIAddress)
	identity.Name = macOSName.Replace(identity.Name)
	return identity
}

// nvidiaID uses the UUID only from NVIDIA's own driver. Other drivers generate a UUID that differs from NVML's.
func (p properties) nvidiaID() string {
	_, nvidia := p.number(capabilityMajorNV)
	id, err := uuid.FromBytes(p[uuidKHR])
	if !nvidia || err != nil || id == uuid.Nil || id == uuid.Max {
		return ""
	}
	return "GPU-" + id.String()
}

func (p properties) pciAddress() string {
	return cmp.Or(p.addressKHR(), p.addressNV(), p.addressAMD())
}

func (p properties) addressKHR() string {
	var info [4]uint32
	if _, err := binary.Decode(p[pciBusInfoKHR], binary.NativeEndian, &info); err != nil {
		return ""
	}
	return formatAddress(uint64(info[0]), uint64(info[1]), uint64(info[2]), uint64(info[3]))
}

func (p properties) addressNV() string {
	bus, hasBus := p.number(pciBusNV)
	slot, hasSlot := p.number(pciSlotNV)
	if !hasBus || !hasSlot {
		return ""
	}
	return formatAddress(p.numberOrZero(pciDomainNV), bus, slot>>3, slot&7)
}

// addressAMD assumes domain 0, because the extension does not report the domain.
func (p properties) addressAMD() string {
	const typePCIe = 1
	var topology struct {
		Type                  uint32
		_                     [17]byte
		Bus, Device, Function uint8
	}
	if _, err := binary.Decode(p[topologyAMD], binary.NativeEndian, &topology); err != nil || topology.Type != typePCIe {
		return ""
	}
	return formatAddress(0, uint64(topology.Bus), uint64(topology.Device), uint64(topology.Function))
}

// formatAddress returns "" for out-of-range markers, and for all zeros (the host bridge), which means
// that the GPU is not on the bus.
func formatAddress(domain, bus, slot, function uint64) string {
	if domain >= 1<<32-1 || bus > 0xff || slot > 0x1f || function > 7 || domain|bus|slot|function == 0 {
		return ""
	}
	return fmt.Sprintf("%04x:%02x:%02x.%x", domain, bus, slot, function)
}
