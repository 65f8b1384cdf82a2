package kernellog

import (
	"bytes"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// pcieMarkers select the lines for pcieRules. There is no prefix to go by, because a line starts with the name of any driver.
var pcieMarkers = []string{"AER: ", "PCIe Bus Error: ", ": aer_", "evice recovery ", "containment event", "] type 00 class "}

// pcieRules give the address of the port or the device that a line is about. Newer kernels write "Correctable" for "Corrected".
var pcieRules = ruleSet{
	origin:   OriginPCIe,
	preamble: startsWith(`\S+ ` + pciPattern + `(?::pcie\w+)?: (?:AER: |DPC:? )?`),
	rules: []rule{
		{
			// This is the only line of a device that has left the bus.
			pattern: startsWith(`(?:Multiple )?Uncorrect\w+ \(Fatal\) error (?:received:|message received from) ` + pciPattern),
			code:    health.PCIeFatal, refine: func(m *Message, c submatches) { m.PCIAddress = sysfsAddress(c.group("pci")) },
		},
		{pattern: startsWith(`containment event`), code: health.PCIeFatal},
		{pattern: startsWith(`PCIe Bus Error: severity=Correct`), code: health.PCIeCorrected},
		// A port cuts its link to contain even a non-fatal error.
		{pattern: startsWith(`PCIe Bus Error: severity=Uncorrect\w+ \(Non-Fatal\)`), code: health.PCIeNonFatal, duplicateOf: []string{health.PCIeFatal}},
		{pattern: startsWith(`PCIe Bus Error: severity=Uncorrect\w+ \(Fatal\)`), code: health.PCIeFatal, duplicateOf: []string{health.PCIeFatal}},
		{
			// This follows a firmware's report, or stands for one that the kernel left out to limit their rate.
			pattern: startsWith(`aer_status: `), code: health.PCIeCorrected, awaits: severityDetail,
			duplicateOf: []string{health.PCIeCorrected, health.PCIeNonFatal, health.PCIeFatal},
		},
		{pattern: startsWith(`aer_uncor_severity: `), code: health.PCIeNonFatal, supplies: severityDetail},
		{pattern: startsWith(`[Dd]evice recovery failed|[Cc]an't recover \(`), code: health.PCIeRecoveryFailed},
		// The second form is a device that the kernel has found anew, as after a rescan of the bus.
		{pattern: startsWith(`[Dd]evice recovery successful|\[\w{4}:\w{4}\] type 00 class `), code: health.PCIeRecovered},
	},
}

// parsePCIe is [parse] for the lines about PCIe errors.
func parsePCIe(text []byte) (Message, *rule) {
	if bytes.HasPrefix(text, []byte("{")) {
		return firmwareSectionRules.parse(text)
	}
	if !slices.ContainsFunc(pcieMarkers, func(marker string) bool { return bytes.Contains(text, []byte(marker)) }) {
		return Message{}, nil
	}
	if m, r := pcieRules.parse(text); m.PCIAddress != "" {
		return m, r
	}
	return Message{}, nil
}
