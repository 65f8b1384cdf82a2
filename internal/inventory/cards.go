package inventory

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// The PCI classes of GPUs. A data centre card with no display has one of the last three.
const (
	classVGA          = "0x030000"
	class3D           = "0x030200"
	classOtherDisplay = "0x038000"
	classAccelerator  = "0x120000"
)

// gpuVendors is keyed by [device.Identity.Vendor].
var gpuVendors = map[string]struct {
	id               string
	classes, drivers []string
}{
	"NVIDIA": {NVIDIAVendor, []string{classVGA, class3D}, []string{NVIDIADriver}},
	"AMD":    {"0x1002", []string{classVGA, classOtherDisplay, classAccelerator}, []string{"amdgpu", "radeon"}},
	"Intel":  {"0x8086", []string{classVGA, classOtherDisplay}, []string{"i915", "xe"}},
}

// CardsOf lists a vendor's GPUs on the PCI bus. It leaves out a card that
// another driver has or is meant to have, such as vfio-pci for a guest.
func CardsOf(root host.Root, vendor string) []PCIDevice {
	v := gpuVendors[vendor]
	isOwn := func(driver string) bool {
		return driver == "" || driver == "(null)" || slices.Contains(v.drivers, driver)
	}
	return slices.DeleteFunc(DevicesOnBus(root, v.id, v.classes...), func(card PCIDevice) bool {
		return !isOwn(card.Driver()) || !isOwn(card.Attribute("driver_override"))
	})
}

// NoDriverDetail explains the outage of a card for which [PCIDevice.LacksDriver] is true.
const NoDriverDetail = "the card is on the PCI bus with no driver, although the driver has others of its model"

// LacksDriver reports whether a card has no driver, although another card of its model has one.
// A driver leaves a model that it does not support alone on purpose.
func (d PCIDevice) LacksDriver(cards []PCIDevice) bool {
	model := d.Attribute("device")
	return d.Driver() == "" && slices.ContainsFunc(cards, func(card PCIDevice) bool { return card.Driver() != "" && card.Attribute("device") == model })
}
