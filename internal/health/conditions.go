package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// condition is a fault that readings can show.
type condition struct {
	reason device.Reason
	// reads is for how many running it must hold.
	reads int
	// test also says whether the readings can tell. If not, the condition stays as it was.
	test func(*device.Snapshot) (holds, known bool)
}

// conditions is in order of gravity, and the first that holds is the verdict.
var conditions = [...]condition{
	{device.ReasonRebootRequired, 1, driverAsks(device.ReasonRebootRequired)},
	{device.ReasonRowRemapFailed, 1, flagged(device.RowRemapFailed)},
	{device.ReasonResetRequired, 1, driverAsks(device.ReasonResetRequired)},
	{device.ReasonPowerBrake, 1, flagged(device.PowerBrake)},
	{device.ReasonOverheating, 3, overheating},
	// The flag also shows for a moment while the clocks change.
	{device.ReasonHardwareSlowdown, 3, flagged(device.HardwareSlowdown)},
	{device.ReasonRecoveryRequested, 1, driverAsks(device.ReasonRecoveryRequested)},
	{device.ReasonRowRemapPending, 1, flagged(device.RowRemapPending)},
	{device.ReasonPageRetirementPending, 1, flagged(device.PageRetirementPending)},
}

func flagged(sensor device.Sensor) func(*device.Snapshot) (bool, bool) {
	return func(s *device.Snapshot) (bool, bool) {
		value, ok := s.Readings.Value(sensor)
		return value > 0, ok
	}
}

// recoveryActions is by the numbers of NVML's nvmlDeviceGpuRecoveryAction_t. The
// rest, such as draining peer-to-peer traffic, leave the GPU itself usable.
var recoveryActions = map[float64]device.Reason{
	0: device.ReasonNone,
	1: device.ReasonResetRequired,
	2: device.ReasonRebootRequired,
	4: device.ReasonResetRequired,
	6: device.ReasonResetRequired,
	7: device.ReasonRebootRequired,
}

func driverAsks(wanted device.Reason) func(*device.Snapshot) (bool, bool) {
	return func(s *device.Snapshot) (bool, bool) {
		action, ok := s.Readings.Value(device.RecoveryAction)
		reason, listed := recoveryActions[action]
		if !listed {
			reason = device.ReasonRecoveryRequested
		}
		return reason == wanted, ok
	}
}

// tooHotWithoutLimits is the core temperature that no GPU should stay above, in Celsius.
const tooHotWithoutLimits = 85

func overheating(s *device.Snapshot) (holds, known bool) {
	if flag, _ := s.Readings.Value(device.HardwareThermalSlowdown); flag > 0 {
		return true, true
	}
	temperature, known := s.Readings.Value(device.Temperature)
	if limit, ok := s.Readings.Value(device.MarginSlowdownLimit); ok {
		margin, ok := s.Readings.Value(device.TemperatureMargin)
		return ok && margin <= limit, ok || known
	}
	for _, sensor := range []device.Sensor{device.TemperatureSlowdownLimit, device.TemperatureShutdownLimit} {
		if limit, ok := s.Readings.Value(sensor); ok {
			return temperature >= limit, known
		}
	}
	return s.Kind == device.KindGPU && temperature > tooHotWithoutLimits, known
}
