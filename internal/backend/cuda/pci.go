package cuda

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const pciDevices = "sys/bus/pci/devices"

// card is an NVIDIA GPU on the PCI bus that NVML ought to know of.
type card struct {
	address, model string
	bound          bool
}

// listCards leaves out a card that another driver holds or is meant to, as
// vfio-pci does for a guest. None of these files wakes a card that is asleep.
func listCards(rootPath string) []card {
	devices := filepath.Join(rootPath, pciDevices)
	entries, _ := os.ReadDir(devices)
	var cards []card
	for _, entry := range entries {
		dir := filepath.Join(devices, entry.Name())
		// The classes are VGA and 3D controllers.
		if host.ReadText(dir, "vendor") != "0x10de" || !slices.Contains([]string{"0x030000", "0x030200"}, host.ReadText(dir, "class")) {
			continue
		}
		driver, _ := os.Readlink(filepath.Join(dir, "driver"))
		// A vGPU host's virtual functions look like cards.
		_, physicalErr := os.Lstat(filepath.Join(dir, "physfn"))
		if (driver == "" || filepath.Base(driver) == "nvidia") && physicalErr != nil &&
			slices.Contains([]string{"", "(null)", "nvidia"}, host.ReadText(dir, "driver_override")) {
			cards = append(cards, card{address: entry.Name(), model: host.ReadText(dir, "device"), bound: driver != ""})
		}
	}
	return cards
}

// DriversCards returns the PCI addresses of the GPUs that the driver has, including those hidden from this process.
func DriversCards(rootPath string) (addresses []string) {
	for _, c := range listCards(rootPath) {
		if c.bound {
			addresses = append(addresses, c.address)
		}
	}
	return addresses
}

var (
	minorLine    = regexp.MustCompile(`(?m)^Device Minor:\s*(\d+)`)
	excludedLine = regexp.MustCompile(`(?m)^GPU Excluded:\s*Yes`)
)

// fault says why it is wrong that NVML does not list a card, or nothing if it
// may only be hidden from this process, as in a container with some of the GPUs.
func (c card) fault(rootPath string, all []card) string {
	if !c.bound {
		// A card of a model that the driver does not take is left alone on purpose.
		if slices.ContainsFunc(all, func(other card) bool { return other.bound && other.model == c.model }) {
			return "it is on the PCI bus, and the driver has not taken it as it has its siblings"
		}
		return ""
	}
	information := host.ReadText(rootPath, "proc/driver/nvidia/gpus", c.address, "information")
	if minor := minorLine.FindStringSubmatch(information); minor != nil && !excludedLine.MatchString(information) &&
		mayOpen(filepath.Join(rootPath, "dev/nvidia"+minor[1])) {
		return "the kernel module has it, and NVML does not list it"
	}
	return ""
}
