package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// condition is a fault that readings can show.
type condition struct {
	reason device.Reason
	// minReads is the number of consecutive reads that must show the fault.
	minReads int
	// test returns known = false if the readings that it needs are missing. The condition then keeps its state.
	test func(*device.Snapshot, *PersistentState) (present, known bool)
}

// conditions is ordered from most to least severe. The first condition that is present becomes the verdict.
var conditions = [...]condition{
	{device.ReasonRebootRequired, 1, driverRequests(device.ReasonRebootRequired)},
	{device.ReasonRowRemapFailed, 1, flagIsSet(device.RowRemapFailed)},
	{device.ReasonResetRequired, 1, driverRequests(device.ReasonResetRequired)},
	{device.ReasonDrainRequired, 1, driverRequests(device.ReasonDrainRequired)},
	{device.ReasonPowerBrake, 1, flagIsSet(device.PowerBrake)},
	{device.ReasonOverheating, 3, overheating},
	// This flag is also set briefly while the clocks change.
	{device.ReasonHardwareSlowdown, 3, flagIsSet(device.HardwareSlowdown)},
	{device.ReasonNVLinkDown, 1, linkDown},
	{device.ReasonPCIeNarrow, 3, pcieNarrow},
	{device.ReasonRecoveryRequested, 1, driverRequests(device.ReasonRecoveryRequested)},
	{device.ReasonRowRemapPending, 1, flagIsSet(device.RowRemapPending)},
	{device.ReasonPageRetirementPending, 1, flagIsSet(device.PageRetirementPending)},
}

func flagIsSet(sensor device.Sensor) func(*device.Snapshot, *PersistentState) (bool, bool) {
	return func(s *device.Snapshot, _ *PersistentState) (bool, bool) {
		value, ok := s.Readings.Value(sensor)
		return value > 0, ok
	}
}

// recoveryActions is keyed by the values of NVML's nvmlDeviceGpuRecoveryAction_t. The
// other actions, such as draining peer-to-peer traffic, leave the GPU itself usable.
var recoveryActions = map[float64]device.Reason{
	0: device.ReasonNone,
	1: device.ReasonResetRequired,
	2: device.ReasonRebootRequired,
	4: device.ReasonDrainRequired,
	6: device.ReasonResetRequired,
	7: device.ReasonRebootRequired,
}

func driverRequests(wanted device.Reason) func(*device.Snapshot, *PersistentState) (bool, bool) {
	return func(s *device.Snapshot, _ *PersistentState) (bool, bool) {
		action, ok := s.Readings.Value(device.RecoveryAction)
		reason, listed := recoveryActions[action]
		if !listed {
			reason = device.ReasonRecoveryRequested
		}
		return reason == wanted, ok
	}
}

// defaultTemperatureLimit is the core temperature limit, in Celsius, of a discrete GPU that reports no limit.
const defaultTemperatureLimit = 85

// heavyThermalPressure is the thermal pressure level at which a Mac is about to stop work.
const heavyThermalPressure = 3

// temperatureLimits lists the limits of each temperature. The first limit that the device reports is used.
var temperatureLimits = [...]struct {
	sensor device.Sensor
	limits [2]device.Sensor
}{
	{device.Temperature, [...]device.Sensor{device.TemperatureSlowdownLimit, device.TemperatureShutdownLimit}},
	{device.HotspotTemperature, [...]device.Sensor{device.HotspotTemperatureSlowdownLimit, device.HotspotTemperatureShutdownLimit}},
	{device.MemoryTemperature, [...]device.Sensor{device.MemoryTemperatureSlowdownLimit, device.MemoryTemperatureShutdownLimit}},
}

func overheating(s *device.Snapshot, _ *PersistentState) (present, known bool) {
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
	present = pressure >= heavyThermalPressure
	hasCoreLimit := known
	for _, row := range temperatureLimits {
		temperature, hasTemperature := s.Readings.Value(row.sensor)
		for _, sensor := range row.limits {
			if limit, ok := s.Readings.Value(sensor); ok && hasTemperature {
				known = true
				present = present || temperature >= limit
				hasCoreLimit = hasCoreLimit || row.sensor == device.Temperature
				break
			}
		}
	}
	discrete := s.Kind == device.KindGPU && !s.Integrated
	return present || (!hasCoreLimit && discrete && core > defaultTemperatureLimit), known || hasCore || hasFlag
}

// underLoadUtilization is the utilization from which power saving no longer explains a narrow PCIe link.
const underLoadUtilization = 0.5

// pcieNarrow does not compare with the maximum width that the driver reports,
// because healthy GPUs in x8 slots still report a maximum of x16.
func pcieNarrow(s *device.Snapshot, state *PersistentState) (present, known bool) {
	width, known := s.Readings.Value(device.PCIeWidth)
	utilization, _ := s.Readings.Value(device.ComputeUtilization)
	return width < state.Width, known && (width >= state.Width || utilization >= underLoadUtilization)
}
