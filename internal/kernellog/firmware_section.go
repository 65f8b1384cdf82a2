package kernellog

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// The lines of a section that have no error code of their own.
var (
	pcieSection    = startsWith(`section_type: PCIe error`)
	otherSection   = startsWith(`section.type: `)
	sectionAddress = startsWith(`device_id: ` + pciPattern)
)

// firmwareSectionRules read the sections of a firmware's report. A report with no number in braces is from the boot before.
var firmwareSectionRules = ruleSet{
	origin:   OriginPCIe,
	preamble: startsWith(`\{\d+\}\[Hardware Error\]: +`),
	rules: []rule{
		{pattern: startsWith(`Error \d+, type: corrected`), code: health.PCIeCorrected},
		{pattern: startsWith(`Error \d+, type: recoverable`), code: health.PCIeNonFatal},
		{pattern: startsWith(`Error \d+, type: fatal`), code: health.PCIeFatal},
		{pattern: startsWith(`Error \d+, type: `)},
		{pattern: pcieSection},
		{pattern: otherSection},
		{pattern: sectionAddress},
	},
}

// addPCIeLine reports whether a line goes on as a message. Of a section, only the line with the address does. A report
// is an error of the host unless its first section is about PCIe, so the report's message waits for that section's type.
func (a *assembler) addPCIeLine(m *Message, r *rule) bool {
	hostReportWaits := a.pending.awaits != noDetail && a.pending.Origin == OriginHost
	switch {
	case r.pattern == sectionAddress:
		m.Code = a.sectionCode
		a.sectionCode = ""
		return m.Code != ""
	case m.PCIAddress != "":
		return true
	case r.pattern == pcieSection:
		if hostReportWaits {
			a.pending = pendingMessage{}
		}
	case r.pattern == otherSection:
		a.sectionCode = ""
		a.flush()
	default:
		a.sectionCode = m.Code
		if hostReportWaits {
			a.pending.deadline = time.Now().Add(detailTimeout)
		}
	}
	return false
}
