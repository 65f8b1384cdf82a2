package display

import (
	"fmt"
	"strconv"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// DeviceName returns the name of a device for a message: "GPU 3 (GPU-uuid)", or only the id if it has no index.
func DeviceName(identity *device.Identity) string {
	if index := gpuIndex(identity); index != "" {
		return fmt.Sprintf("GPU %s (%s)", index, identity.ID)
	}
	if identity.Kind == device.KindSwitch || identity.Kind == device.KindPort {
		return inventory.Label(identity)
	}
	return identity.ID
}

// MessageWithAction returns the snapshot's message, followed by the recommended action if there is one.
func MessageWithAction(s *device.Snapshot) string {
	if s.Fault.Action == device.ActionNone {
		return s.Message
	}
	return s.Message + "; action: " + s.Fault.Action.String()
}

// gpuIndex is empty for a device that is not a GPU or has no index.
func gpuIndex(identity *device.Identity) string {
	if identity.Kind != device.KindGPU || identity.Index < 0 {
		return ""
	}
	return strconv.Itoa(identity.Index)
}

func formatMemory(used, total *float64) string {
	if used != nil && total != nil {
		return fmt.Sprintf("%.1f of %.1f GiB", *used/(1<<30), *total/(1<<30))
	}
	return formatNumber("%.2f GiB", used, 1.0/(1<<30))
}

// formatNumber formats value times scale. It is empty for a missing value.
func formatNumber(format string, value *float64, scale float64) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, *value*scale)
}

func formatPercent(ratio *float64) string { return formatNumber("%.0f%%", ratio, 100) }

func formatDuration(d time.Duration) string { return d.Round(time.Second).String() }
