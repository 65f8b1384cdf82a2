package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// condition is a fault that readings can show.
type condition struct {
	reason device.Reason
	// reads is for how many running it must hold.
	reads int
	// test also says whether the readings can tell. If not, the condition stays as it was.
	test func(*device.Snapshot, *PersistentState) (holds, known bool)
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
	{device.ReasonNVLinkDown, 1, linkDown},
	{device.ReasonPCIeNarrow, 3, pcieNarrow},
	{device.ReasonRecoveryRequested, 1, driverAsks(device.ReasonRecoveryRequested)},
	{device.ReasonRowRemapPending, 1, flagged(device.RowRemapPending)},
	{device.ReasonPageRetirementPending, 1, flagged(device.PageRetirementPending)},
}

func flagged(sensor device.Sensor) func(*device.Snapshot, *PersistentState) (bool, bool) {
	return func(s *device.Snapshot, _ *PersistentState) (bool, bool) {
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

func driverAsks(wanted device.Reason) func(*device.Snapshot, *PersistentState) (bool, bool) {
	return func(s *device.Snapshot, _ *PersistentState) (bool, bool) {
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

// heavyPressure is the thermal pressure from which a Mac is about to stop work.
const heavyPressure = 3

// heatLimits has each temperature's own limits, of which the first that is known counts.
var heatLimits = [...]struct {
	sensor device.Sensor
	limits [2]device.Sensor
}{
	{device.Temperature, [...]device.Sensor{device.TemperatureSlowdownLimit, device.TemperatureShutdownLimit}},
	{device.HotspotTemperature, [...]device.Sensor{device.HotspotTemperatureSlowdownLimit, device.HotspotTemperatureShutdownLimit}},
	{device.MemoryTemperature, [...]device.Sensor{device.MemoryTemperatureSlowdownLimit, device.MemoryTemperatureShutdownLimit}},
}

func overheating(s *device.Snapshot, _ *PersistentState) (holds, known bool) {
	flag, hasFlag := s.Readings.Value(device.HardwareThermalSlowdown)
	if flag > 0 {
		return true, true
	}
	core, hasCore := s.Readings.Value(device.Temperature)
	if limit, ok := s.Readings.Value(device.MarginSlowdownLimit); ok {
		margin, ok := s.Readings.Value(device.TemperatureMargin)
		return ok && margin <= limit, ok || hasCore
	}
	pressure, known := s.Readings.Value(device.ThermalPressure)
	holds, limited := pressure >= heavyPressure, known
	for _, heat := range heatLimits {
		temperature, read := s.Readings.Value(heat.sensor)
		for _, sensor := range heat.limits {
			if limit, ok := s.Readings.Value(sensor); ok && read {
				holds, known, limited = holds || temperature >= limit, true, limited || heat.sensor == device.Temperature
				break
			}
		}
	}
	discrete := s.Kind == device.KindGPU && !s.Integrated
	return holds || (!limited && discrete && core > tooHotWithoutLimits), known || hasCore || hasFlag
}

// loaded is the utilization from which a link has no power-saving reason to be narrow.
const loaded = 0.5

// pcieNarrow does not go by the width that the driver calls the maximum: sound
// cards in eight-lane slots give sixteen for that.
func pcieNarrow(s *device.Snapshot, memory *PersistentState) (holds, known bool) {
	width, known := s.Readings.Value(device.PCIeWidth)
	busy, _ := s.Readings.Value(device.ComputeUtilization)
	return width < memory.Width, known && (width >= memory.Width || busy >= loaded)
}
