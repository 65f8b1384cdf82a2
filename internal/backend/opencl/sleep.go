package opencl

import (
	"os"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// gpuDrivers are the kernel's drivers that an OpenCL driver opens. A card kept for a guest has none of them.
var gpuDrivers = [...]string{"nvidia", "nouveau", "amdgpu", "radeon", "i915", "xe"}

// sleeper returns the address of a GPU that the kernel has put to sleep, if there is one.
// OpenCL cannot be asked about the others without waking it.
func sleeper(root host.Root) string {
	for _, driver := range gpuDrivers {
		dir := root.Path("sys/bus/pci/drivers", driver)
		entries, _ := os.ReadDir(dir) // A driver that is not loaded has no cards.
		for _, entry := range entries {
			if address := entry.Name(); strings.Contains(address, ":") && host.ReadText(dir, address, "power/runtime_status") == "suspended" {
				return address
			}
		}
	}
	return ""
}
