package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// wornMemoryFlags is ordered from most to least severe.
var wornMemoryFlags = [...]struct {
	sensor device.Sensor
	state  device.State
	detail string
}{
	{device.MemoryUnrepairable, device.StateFailed, "the driver cannot repair it"},
	{device.SRAMThresholdExceeded, device.StateFailed, "the on-chip memory has had more errors than NVIDIA allows"},
	{device.ChannelRepairPending, device.StatePredictedFailure, "a memory channel will be replaced at the next reset"},
	{device.TPCRepairPending, device.StatePredictedFailure, "a compute unit will be replaced at the next reset"},
}

func memoryWorn(e *evidence) finding {
	known := false
	for _, flag := range wornMemoryFlags {
		value, ok := e.Readings.Value(flag.sensor)
		if value > 0 {
			return found("%s", flag.detail).withState(flag.state)
		}
		known = known || ok
	}
	return finding{known: known}
}

// latchEarlierMemoryErrors is called before the state is updated from a read. A reset sets an NVIDIA GPU's count
// of uncorrected errors to 0, so a first count above 0 means that the GPU has not been reset since an error.
func (h *History) latchEarlierMemoryErrors(s *device.Snapshot) {
	_, readBefore := h.state.ResetIndicators[device.UncorrectedErrors]
	if count, _ := s.Readings.Value(device.UncorrectedErrors); readBefore || count == 0 || s.Backend != device.BackendCUDA {
		return
	}
	h.latch(Latch{Fault: device.Fault{
		State: device.StatePredictedFailure, Reason: device.ReasonDeviceError, Action: device.ActionResetDevice, Code: uncorrectedCounterCode, Replayed: true,
	}})
}
