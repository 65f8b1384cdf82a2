package opencl

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// plainName gives a GPU the name that macOS has for it, which is all that there is to match them by.
var plainName = strings.NewReplacer("(R)", "", "(TM)", "", " Compute Engine", "")

// identity has no id for a device that gives neither NVIDIA's UUID nor an address.
func (p properties) identity() device.Identity {
	identity := device.Identity{
		Backend: device.BackendOpenCL, Index: -1, Vendor: p.text(deviceVendor), Driver: p.text(driverVersion),
		// AMD's device name is the instruction set's, such as gfx1100.
		Name: cmp.Or(p.text(boardNameAMD), p.text(deviceName)),
	}
	// Some drivers set every type's bit, and theirs is no processor.
	if p.is(typeCPU) && !p.is(typeGPU) {
		identity.ID, identity.Kind = "cpu", device.KindCPU
		return identity
	}
	identity.Kind, identity.Integrated, identity.PCIAddress = device.KindGPU, p.numberOrZero(hostUnifiedMemory) == 1, p.pciAddress()
	identity.ID, identity.Name = cmp.Or(p.nvidiaID(), identity.PCIAddress), plainName.Replace(identity.Name)
	return identity
}

// nvidiaID takes the UUID from NVIDIA's own driver alone: another makes one up that NVML does not know.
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
	return address(uint64(info[0]), uint64(info[1]), uint64(info[2]), uint64(info[3]))
}

func (p properties) addressNV() string {
	bus, hasBus := p.number(pciBusNV)
	slot, hasSlot := p.number(pciSlotNV)
	if !hasBus || !hasSlot {
		return ""
	}
	return address(p.numberOrZero(pciDomainNV), bus, slot>>3, slot&7)
}

// addressAMD takes the domain to be 0, since the extension has none.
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
	return address(0, uint64(topology.Bus), uint64(topology.Device), uint64(topology.Function))
}

// address refuses markers, and the host bridge's zeros, which stand for a GPU that is not on the bus.
func address(domain, bus, slot, function uint64) string {
	if domain >= 1<<32-1 || bus > 0xff || slot > 0x1f || function > 7 || domain|bus|slot|function == 0 {
		return ""
	}
	return fmt.Sprintf("%04x:%02x:%02x.%x", domain, bus, slot, function)
}
