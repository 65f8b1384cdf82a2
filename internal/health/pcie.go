package health

import (
	"math"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// underLoadUtilization is the utilization from which power saving no longer explains a narrow PCIe link.
const underLoadUtilization = 0.5

// pcieNarrow does not compare with the maximum width that the driver reports,
// because healthy GPUs in x8 slots still report a maximum of x16.
func pcieNarrow(e *evidence) finding {
	width, known := e.Readings.Value(device.PCIeWidth)
	utilization, _ := e.Readings.Value(device.ComputeUtilization)
	expected := e.history.state.Width
	if known && width < expected && utilization >= underLoadUtilization {
		return found("%.0f of %.0f", width, expected)
	}
	return finding{known: known && width >= expected}
}

// gigatransfers returns the speed of one lane of a PCIe generation, in GT/s. It doubles with each generation from the third.
func gigatransfers(generation float64) float64 {
	if generation < 3 {
		return 2.5 * generation
	}
	return math.Exp2(generation)
}

func pcieReplays(e *evidence) finding {
	perSecond, known := e.rate(device.PCIeReplays)
	generation, hasGeneration := e.Readings.Value(device.PCIeGeneration)
	width, hasWidth := e.Readings.Value(device.PCIeWidth)
	known = known && hasGeneration && hasWidth
	if perMinute := 60 * perSecond; known && perMinute > e.limits.PCIeReplays*gigatransfers(generation)*width {
		return found("%.0f PCIe replays a minute", perMinute)
	}
	return finding{known: known}
}
