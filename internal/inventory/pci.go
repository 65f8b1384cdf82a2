package inventory

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// PCIDevice is a device's directory in sysfs. None of its methods wakes a device that is asleep.
type PCIDevice string

// PCIDeviceAt returns the device at a PCI address, which need not exist.
func PCIDeviceAt(root host.Root, address string) PCIDevice {
	return PCIDevice(root.Path("sys/bus/pci/devices", address))
}

// GPUsOnBus lists the VGA and 3D controllers of one vendor, such as "0x10de", or with "" of every vendor.
func GPUsOnBus(root host.Root, vendor string) []PCIDevice {
	return DevicesOnBus(root, vendor, classVGA, class3D)
}

// DevicesOnBus lists the devices of some PCI classes, of one vendor or with "" of every vendor.
// It leaves out virtual functions, which look like cards on a vGPU host.
func DevicesOnBus(root host.Root, vendor string, classes ...string) []PCIDevice {
	entries, _ := os.ReadDir(string(PCIDeviceAt(root, ""))) // A host with no PCI bus has no cards.
	var devices []PCIDevice
	for _, entry := range entries {
		d := PCIDeviceAt(root, entry.Name())
		if vendor != "" && d.Attribute("vendor") != vendor {
			continue
		}
		if !d.isVirtual() && slices.Contains(classes, d.Attribute("class")) {
			devices = append(devices, d)
		}
	}
	return devices
}

// NVIDIA's PCI vendor id, and the name of its kernel module.
const (
	NVIDIAVendor = "0x10de"
	NVIDIADriver = "nvidia"
)

// NVIDIAGPUs leaves out a card that another driver has or is meant to have, such as vfio-pci for a guest.
func NVIDIAGPUs(root host.Root) []PCIDevice { return CardsOf(root, "NVIDIA") }

// DevicesOfDriver lists the devices that a kernel driver is bound to.
func DevicesOfDriver(root host.Root, driver string) []PCIDevice {
	dir := root.Path("sys/bus/pci/drivers", driver)
	entries, _ := os.ReadDir(dir) // A driver that is not loaded has no devices.
	var devices []PCIDevice
	for _, entry := range entries {
		if strings.Contains(entry.Name(), ":") {
			devices = append(devices, PCIDevice(filepath.Join(dir, entry.Name())))
		}
	}
	return devices
}

// Address returns the PCI address, such as "0000:1a:00.0".
func (d PCIDevice) Address() string { return filepath.Base(string(d)) }

// Exists reports whether the device is on the bus.
func (d PCIDevice) Exists() bool {
	_, err := os.Stat(string(d))
	return err == nil
}

func (d PCIDevice) isVirtual() bool {
	_, err := os.Lstat(filepath.Join(string(d), "physfn"))
	return err == nil
}

// Driver returns the name of the kernel driver that is bound to the device, or "".
func (d PCIDevice) Driver() string {
	link, err := os.Readlink(filepath.Join(string(d), "driver"))
	if err != nil {
		return ""
	}
	return filepath.Base(link)
}

// Attribute returns the text of one of the device's files, or "" if it cannot be read.
func (d PCIDevice) Attribute(name string) string {
	var page host.Page
	return string(bytes.TrimSpace(page.Read(string(d) + "/" + name)))
}

// MaySleep reports whether the kernel may suspend the device when it is idle, as on a laptop.
func (d PCIDevice) MaySleep() bool { return d.Attribute("power/control") == "auto" }

// IsAsleep reports whether the kernel has suspended the device, or is suspending it.
func (d PCIDevice) IsAsleep() bool {
	return strings.HasPrefix(d.Attribute("power/runtime_status"), "suspend")
}
