package inventory

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// PCIPath is a device's place on the bus: the addresses of its root port, of the ports below that, and of the device itself.
type PCIPath []string

// PCIPathOf returns the place of the device at an address. If nothing is known about it, that is only the address.
func PCIPathOf(root host.Root, address string) PCIPath {
	link, err := os.Readlink(string(PCIDeviceAt(root, address)))
	if err != nil {
		// The bus of a device that has left it is still below its port.
		link, _ = os.Readlink(root.Path("sys/class/pci_bus", busOf(address)))
	}
	var path PCIPath
	for name := range strings.SplitSeq(filepath.ToSlash(link), "/") {
		if strings.HasPrefix(name, "pci") && strings.Contains(name, ":") {
			// Behind Intel VMD, a second hierarchy starts below a device of the first.
			path = nil
		} else if isPCIAddress(name) && name != address {
			path = append(path, name)
		}
	}
	return append(path, address)
}

func isPCIAddress(name string) bool { return strings.Count(name, ":") == 2 && name[len(name)-2] == '.' }

func busOf(address string) string { return address[:max(0, strings.LastIndex(address, ":"))] }

// SameCard reports whether two addresses are functions of one card. A PCIe link has one card, which has its bus to itself.
func SameCard(a, b string) bool { return busOf(a) == busOf(b) }

// Below lists the ports and the devices at every level below a port, without virtual functions.
func (d PCIDevice) Below() []PCIDevice {
	entries, _ := os.ReadDir(string(d)) // A port that has left the bus has nothing below it.
	var below []PCIDevice
	for _, entry := range entries {
		if child := PCIDevice(filepath.Join(string(d), entry.Name())); isPCIAddress(entry.Name()) && !child.isVirtual() {
			below = slices.Concat(below, []PCIDevice{child}, child.Below())
		}
	}
	return below
}

// IsBridge reports whether the device is a port that others can be below.
func (d PCIDevice) IsBridge() bool { return strings.HasPrefix(d.Attribute("class"), "0x0604") }

// AERCounts are the PCIe errors that a port or a device has reported since the kernel found it.
type AERCounts struct{ Corrected, NonFatal, Fatal uint64 }

// AERCounts returns zeros for a device that has no error reporting. The kernel keeps the counts, and does not ask the device.
func (d PCIDevice) AERCounts() AERCounts {
	return AERCounts{d.lastNumber("aer_dev_correctable"), d.lastNumber("aer_dev_nonfatal"), d.lastNumber("aer_dev_fatal")}
}

// FatalErrorsAtRoot returns a root port's count of the fatal errors of itself and of everything below it.
func (d PCIDevice) FatalErrorsAtRoot() uint64 { return d.lastNumber("aer_rootport_total_err_fatal") }

// lastNumber returns the number that ends a file, which is the total in a list of counts.
func (d PCIDevice) lastNumber(name string) uint64 {
	var page host.Page
	text := bytes.TrimSpace(page.Read(string(d) + "/" + name))
	number, err := strconv.ParseUint(string(text[bytes.LastIndexByte(text, ' ')+1:]), 10, 63)
	if err != nil {
		return 0
	}
	return number
}
