package display

import (
	"fmt"
	"strconv"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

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
