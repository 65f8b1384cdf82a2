package kernellog

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/captures"
)

func TestPCIeRecords(t *testing.T) {
	const (
		port, gpu = "pcieport 0000:00:03.0: ", "amdgpu 0000:03:00.0: "
		firmware  = "{4}[Hardware Error]: "
	)
	report := func(prefix, severity, section string) []string {
		return []string{
			prefix + "Hardware error from APEI Generic Hardware Error Source: 4", prefix + "event severity: " + severity,
			prefix + " Error 0, type: " + severity, prefix + "  section_type: " + section,
			prefix + "  device_id: 0000:03:00.0", prefix + "  vendor_id: 0x1002, device_id: 0x74a1",
		}
	}
	status := gpu + "AER: aer_status: 0x00001000, aer_mask: 0x00000000"
	uncorrected := gpu + "AER: aer_uncor_severity: 0x00062030"
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"oldest spelling": {[]string{
			port + "AER: Uncorrected (Fatal) error received: id=0018",
			port + "PCIe Bus Error: severity=Uncorrected (Fatal), type=Data Link Layer, id=0018(Receiver ID)",
			port + "Device recovery failed",
		}, "pcie_fatal 0000:00:03.0; pcie_recovery_failed 0000:00:03.0"},
		"newest spelling": {[]string{
			port + "AER: Multiple Correctable error message received from 0000:03:00.0",
			gpu + "PCIe Bus Error: severity=Correctable, type=Physical Layer, (Receiver ID)",
			gpu + "PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer, (Requester ID)",
			port + "AER: device recovery successful",
		}, "pcie_corrected 0000:03:00.0; pcie_nonfatal 0000:03:00.0; pcie_recovered 0000:00:03.0"},
		"two fatal errors of two lines each": {[]string{
			port + "AER: Multiple Uncorrected (Fatal) error received: 0000:03:00.0",
			gpu + "AER: PCIe Bus Error: severity=Uncorrected (Fatal), type=Inaccessible, (Unregistered Agent ID)",
			port + "AER: Uncorrectable (Fatal) error message received from 0000:03:00.0",
			gpu + "AER: PCIe Bus Error: severity=Uncorrectable (Fatal), type=Inaccessible, (Unregistered Agent ID)",
		}, "pcie_fatal 0000:03:00.0; pcie_fatal 0000:03:00.0"},
		"driver that cannot recover": {[]string{"nvidia 10000:03:00.0: AER: Can't recover (no error_detected callback)"}, "pcie_recovery_failed 10000:03:00.0"},
		"containment": {[]string{
			port + "DPC: containment event, status:0x1f01: unmasked uncorrectable error detected",
			port + "PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer, (Requester ID)",
			"dpc 0000:00:04.0:pcie010: DPC containment event, status:0x1f05 source:0x0400",
		}, "pcie_fatal 0000:00:03.0; pcie_fatal 0000:00:04.0"},
		"rescan": {[]string{"pci 0000:03:00.0: [1002:74a1] type 00 class 0x120000 PCIe Endpoint"}, "pcie_recovered 0000:03:00.0"},
		"boot": {[]string{
			port + "AER: enabled with IRQ 28", port + "DPC: error containment capabilities: Int Msg #0, RPExt+", "Device recovery failed",
		}, ""},

		"firmware, corrected":       {append(report(firmware, "corrected", "PCIe error"), status), "pcie_corrected 0000:03:00.0"},
		"firmware, fatal":           {append(report(firmware, "fatal", "PCIe error"), status, uncorrected), "pcie_fatal 0000:03:00.0"},
		"firmware, recoverable":     {append(report(firmware, "recoverable", "PCIe error"), status, uncorrected), "pcie_nonfatal 0000:03:00.0"},
		"firmware, report left out": {[]string{status, status, uncorrected}, "pcie_corrected 0000:03:00.0; pcie_nonfatal 0000:03:00.0"},
		"firmware, other section":   {report(firmware, "recoverable", "memory error"), "apei_uncorrected"},
		"firmware, boot before":     {report("[Hardware Error]: ", "fatal", "PCIe error")[1:], ""},
	} {
		assert.Equal(t, c.want, summarize(messagesFrom(t, c.lines...)), name)
	}
}

func TestCapturedPCIeRecords(t *testing.T) {
	content, err := os.ReadFile(captures.Path(t, "qemu/kmsg-aer-mce.txt"))
	require.NoError(t, err)
	var lines []string
	for line := range strings.SplitSeq(string(content), "\n") {
		if _, text, _ := strings.Cut(line, ";"); !strings.HasPrefix(text, "mce: ") {
			lines = append(lines, text)
		}
	}
	assert.Equal(t, []string{
		"pcie_nonfatal 0000:02:00.0", "pcie_recovery_failed 0000:02:00.0", "pcie_recovery_failed 0000:00:04.0",
		"pcie_nonfatal 0000:02:00.0", "pcie_recovery_failed 0000:02:00.0", "pcie_recovery_failed 0000:00:04.0",
		"pcie_fatal 0000:02:00.0", "pcie_recovery_failed 0000:02:00.0", "pcie_recovery_failed 0000:00:04.0",
		"pcie_fatal 0000:00:03.0", "pcie_recovered 0000:00:03.0",
		"pcie_corrected 0000:02:00.0", "pcie_corrected 0000:02:00.0", "pcie_corrected 0000:00:03.0",
	}, strings.Split(summarize(messagesFrom(t, lines...)), "; "))
}
