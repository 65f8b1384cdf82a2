package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/devicetest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

var testColors = [...]textColor{devicetest.Passed: green, devicetest.Unknown: yellow, devicetest.Failed: red}

// TestReport returns a table of the devices, what went wrong with each, and the result in the last line.
func TestReport(report *devicetest.Report, color bool) string {
	devices := table{plainCells("DEVICE", "NAME", "RESULT", "COMPUTE", "MEMORY", "HOST COPY", "TESTED")}
	details := slices.Clone(report.Problems)
	for _, result := range report.Devices {
		row := plainCells(result.Label(), result.Name, result.Outcome.String(),
			formatMeasured("%.0f GFLOP/s", result.Speeds.Compute/1e9), formatMeasured("%.1f GB/s", result.Speeds.Memory/1e9),
			formatMeasured("%.1f GB/s", result.Speeds.HostCopy/1e9), formatMeasured("%.2f GiB", float64(result.TestedMemory)/(1<<30)))
		row[2].color = testColors[result.Outcome]
		devices = append(devices, row)
		if result.Outcome != devicetest.Passed {
			details = append(details, result.Explanation())
		}
		if result.Cleared {
			details = append(details, result.Label()+" is cleared")
		}
		for _, note := range result.Notes {
			details = append(details, result.Label()+": "+note)
		}
	}
	var out strings.Builder
	if len(report.Devices) > 0 {
		out.WriteString(devices.render(color) + "\n")
	}
	for _, detail := range details {
		if detail != report.Reason {
			out.WriteString(printable.Text(detail) + "\n")
		}
	}
	fmt.Fprintf(&out, "%s: %s\n", report.Outcome, report.Reason)
	return out.String()
}

func formatMeasured(format string, value float64) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprintf(format, value)
}
