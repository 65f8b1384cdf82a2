package health

import "slices"

// The codes of PCIe errors.
const (
	PCIeCorrected = "pcie_corrected"
	PCIeNonFatal  = "pcie_nonfatal"
	PCIeFatal     = "pcie_fatal"
	// PCIeFatalUnlocated is a fatal error that may be of a device that is not reported, such as a disk.
	PCIeFatalUnlocated = "pcie_fatal_unlocated"
	PCIeRecoveryFailed = "pcie_recovery_failed"
	// PCIeRecovered is no error. It ends the faults that the others caused.
	PCIeRecovered = "pcie_recovered"
)

// EndPCIeFaults records that the device works on the bus again. That does not repair its other faults.
func (h *History) EndPCIeFaults() {
	isPCIe := func(l Latch) bool { return l.Fault.Code == PCIeFatal || l.Fault.Code == PCIeRecoveryFailed }
	if slices.ContainsFunc(h.state.Latches, isPCIe) {
		h.state.Latches = slices.DeleteFunc(h.state.Latches, isPCIe)
		h.recoveryCause = "the kernel recovered its PCIe link"
		h.stateChanged = true
	}
}
