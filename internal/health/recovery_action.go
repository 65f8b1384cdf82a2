package health

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// recoveryActions is keyed by the values of NVML's nvmlDeviceGpuRecoveryAction_t.
var recoveryActions = map[float64]device.Reason{
	0: device.ReasonNone,
	1: device.ReasonResetRequired,
	2: device.ReasonRebootRequired,
	4: device.ReasonDrainRequired,
	6: device.ReasonResetRequired,
	7: device.ReasonRebootRequired,
}

// requestedBy returns the reason for a recovery action. The actions that are
// not listed, such as draining peer-to-peer traffic, leave the GPU itself usable.
func requestedBy(action float64) device.Reason {
	if reason, listed := recoveryActions[action]; listed {
		return reason
	}
	return device.ReasonRecoveryRequested
}

func driverRequests(wanted device.Reason) func(*evidence) finding {
	return func(e *evidence) finding {
		action, ok := e.Readings.Value(device.RecoveryAction)
		return finding{known: ok, present: requestedBy(action) == wanted}
	}
}

// recordRequest latches the recovery action that the kernel log names, because NVML may be hung and unable to report it.
func (h *History) recordRequest(o *CountedError) {
	isRequest := func(l Latch) bool { return l.Fault.Code == o.Code }
	h.state.Latches = slices.DeleteFunc(h.state.Latches, isRequest)
	h.unconfirmedReplays = slices.DeleteFunc(h.unconfirmedReplays, isRequest)
	h.stateChanged = true
	latch := Latch{Fault: faultOf(requestedBy(*o.RecoveryAction)), newSinceLastRead: true}
	latch.Fault.Code = o.Code
	latch.Fault.Replayed = o.Replayed
	switch {
	case latch.Fault.Reason == device.ReasonNone:
	case o.Replayed:
		h.unconfirmedReplays = append(h.unconfirmedReplays, latch)
	default:
		h.latch(latch)
	}
}

// requestCode is the Xid that reports a change of the recovery action.
const requestCode = "154"

// dropReadRequest ends a request from the kernel log once a later read has the driver's current request.
func (h *History) dropReadRequest(readings device.Readings) {
	if _, ok := readings.Value(device.RecoveryAction); !ok {
		return
	}
	before := len(h.state.Latches)
	h.state.Latches = slices.DeleteFunc(h.state.Latches, func(l Latch) bool {
		return l.Fault.Code == requestCode && l.Fault.Reason != device.ReasonDeviceError && !l.newSinceLastRead
	})
	h.stateChanged = h.stateChanged || len(h.state.Latches) < before
}
