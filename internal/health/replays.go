package health

import (
	"slices"
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass"
)

// A replayed error was in the kernel log before the collector started, so its device may have been reset since.

// memoryErrorClasses are the classes of errors that also increase the count of uncorrected errors.
var memoryErrorClasses = []string{uncorrectableClass, "remap_failure"}

// recordReplay latches an error, unless a read can show whether its fault is still present. NVIDIA's driver logs no
// reset, but a GPU that answers shows its own faults. The other drivers log a reset, which calls [History.ReplayReset].
func (h *History) recordReplay(latch Latch, class errorclass.Class) {
	latch.confirmedByCount = class.State == device.StateFailed && slices.Contains(memoryErrorClasses, class.Name)
	switch {
	case class.Clears == errorclass.ClearingAtOnce:
	case !latch.confirmedByCount && !isXid(latch.Fault.Code) && latch.Fault.Code != startFailedCode:
		h.latch(latch)
	case class.State == device.StateFailed && !slices.ContainsFunc(h.unconfirmedReplays, latch.hasSameCause):
		h.unconfirmedReplays = append(h.unconfirmedReplays, latch)
	}
}

const startFailedCode = "driver_start_failed"

// ShowsAbsence reports whether an error means that the driver may not list the device. A successful read
// disproves such an error, except for amd_lost: some files of a lost AMD card can still be read.
func ShowsAbsence(code string) bool {
	return code == "79" || code == "amd_lost" || code == startFailedCode
}

func isXid(code string) bool {
	_, err := strconv.Atoi(code)
	return err == nil
}

// confirmReplays is called for a successful read. It latches the memory errors that the count of uncorrected errors
// confirms, and drops the other replayed errors. A reset sets that count to 0, so an error that a reset has fixed is not latched again.
func (h *History) confirmReplays(readings device.Readings) {
	uncorrected, _ := readings.Value(device.UncorrectedErrors)
	for _, latch := range h.unconfirmedReplays {
		if latch.confirmedByCount && uncorrected > 0 {
			h.latch(latch)
		}
	}
	h.unconfirmedReplays = nil
	// NVIDIA's driver does not log that a later start has succeeded.
	before := len(h.state.Latches)
	h.state.Latches = slices.DeleteFunc(h.state.Latches, func(l Latch) bool { return l.Fault.Code == startFailedCode && !l.newSinceLastRead })
	h.stateChanged = h.stateChanged || len(h.state.Latches) < before
}

// latchesInForce includes the unconfirmed errors while the device is at fault for giving no readings, because they are the likely cause.
// That includes a GPU that its driver lists and refuses to read, as the driver does when a host's only GPU has failed.
// An error that shows the device's absence also holds while its whole driver is absent.
func (h *History) latchesInForce() []Latch {
	latches := slices.Clip(h.state.Latches)
	unanswered := verdicts[h.outage.Reason].state >= device.StateDegraded || h.outage.Reason == device.ReasonAccessLost
	for _, l := range h.unconfirmedReplays {
		if unanswered || (h.outage.Reason == device.ReasonDriverAbsent && ShowsAbsence(l.Fault.Code)) {
			latches = append(latches, l)
		}
	}
	return latches
}

// ReplayReset records that the device was reset before the collector started, after the errors that have been replayed so far.
func (h *History) ReplayReset() {
	h.unconfirmedReplays = nil
	h.state.Latches = slices.DeleteFunc(h.state.Latches, func(l Latch) bool { return l.Fault.Replayed })
	h.recoveryCause = causeReset
	h.stateChanged = true
}
