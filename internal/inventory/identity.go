package inventory

import (
	"cmp"
	"fmt"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// Label names a device in a message, such as "GPU 3" or "CPU".
func Label(identity *device.Identity) string {
	switch {
	case identity.Kind == device.KindCPU:
		return "CPU"
	case identity.Kind == device.KindSwitch:
		return "NVSwitch " + identity.ID
	case identity.Kind == device.KindPort:
		return "port " + cmp.Or(identity.Name, identity.ID)
	case identity.Kind != device.KindGPU, identity.Parent != "":
		return identity.ID
	case identity.Index < 0:
		return "GPU " + identity.ID
	case identity.Backend == device.BackendCUDA:
		return fmt.Sprint("GPU ", identity.Index)
	default:
		// Another vendor's GPU may have the same index.
		return fmt.Sprintf("GPU %d (%s)", identity.Index, identity.ID)
	}
}

// SameDevice reports whether two backends have found the same device, by its id or PCI address.
func SameDevice(a, b *device.Identity) bool { return a.Is(b.ID) || a.Is(b.PCIAddress) }

// MayBeSameDevice is for a device b that has no PCI address, as on a Mac. Only its kind and model can be compared.
func MayBeSameDevice(a, b *device.Identity) bool {
	return b.PCIAddress == "" && a.Kind == b.Kind && a.Name == b.Name
}
