package cuda

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// hasGPU reports whether the host has an NVIDIA GPU that NVML ought to see. One
// that another driver holds, as vfio-pci does for a guest, does not count.
func hasGPU(rootPath string) bool {
	devices := filepath.Join(rootPath, "sys/bus/pci/devices")
	entries, _ := os.ReadDir(devices)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		content, _ := os.ReadFile(filepath.Join(devices, entry.Name(), "uevent"))
		uevent := string(content)
		// The classes are VGA and 3D controllers.
		return strings.Contains(uevent, "PCI_ID=10DE:") &&
			(strings.Contains(uevent, "PCI_CLASS=30000\n") || strings.Contains(uevent, "PCI_CLASS=30200\n")) &&
			(!strings.Contains(uevent, "DRIVER=") || strings.Contains(uevent, "DRIVER=nvidia\n"))
	})
}
