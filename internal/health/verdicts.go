package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// verdict is what follows from a reason.
type verdict struct {
	state  device.State
	action device.Action
	words  string
}

var verdicts = map[device.Reason]verdict{
	device.ReasonNone: {state: device.StateOK},

	device.ReasonRowRemapPending:       {device.StatePredictedFailure, device.ActionResetDevice, "Memory row remap pending"},
	device.ReasonCorrectedErrors:       {device.StatePredictedFailure, device.ActionInspect, "Many corrected errors"},
	device.ReasonPageRetirementPending: {device.StatePredictedFailure, device.ActionResetDevice, "Memory page retirement pending"},

	device.ReasonPowerBrake:        {device.StateDegraded, device.ActionInspect, "Hardware power brake"},
	device.ReasonHardwareSlowdown:  {device.StateDegraded, device.ActionInspect, "Hardware slowdown"},
	device.ReasonOverheating:       {device.StateDegraded, device.ActionInspect, "Overheating"},
	device.ReasonRecoveryRequested: {device.StateDegraded, device.ActionRestartWorkload, "Recovery requested by the driver"},
	device.ReasonNVLinkDown:        {device.StateDegraded, device.ActionInspect, "An NVLink that was up is down"},
	device.ReasonPCIeNarrow:        {device.StateDegraded, device.ActionInspect, "PCIe link narrower than it should be"},
	device.ReasonRepeatedErrors:    {device.StateDegraded, device.ActionInspect, "Repeated uncorrected errors"},
	device.ReasonUnavailable:       {device.StateDegraded, device.ActionInspect, "Unavailable"},
	device.ReasonUnresponsive:      {device.StateDegraded, device.ActionNone, "Unresponsive"},

	device.ReasonDeviceError:    {words: "Error"}, // Its class gives the rest.
	device.ReasonRowRemapFailed: {device.StateFailed, device.ActionInspect, "Memory row remap failed"},
	device.ReasonResetRequired:  {device.StateFailed, device.ActionResetDevice, "Reset required"},
	device.ReasonRebootRequired: {device.StateFailed, device.ActionRebootNode, "Reboot required"},
	device.ReasonSilent:         {device.StateFailed, device.ActionInspect, "Silent"},
	device.ReasonLost:           {device.StateFailed, device.ActionRebootNode, "Off the bus"},
	device.ReasonVanished:       {device.StateFailed, device.ActionInspect, "Missing"},

	device.ReasonNoSensors:      {words: "No sensors"},
	device.ReasonNotRead:        {words: "Not read"},
	device.ReasonPaused:         {words: "Paused"},
	device.ReasonSuspended:      {words: "Asleep"},
	device.ReasonAccessLost:     {words: "No access"},
	device.ReasonDriverAbsent:   {words: "No driver"},
	device.ReasonDriverMismatch: {words: "Driver mismatch"},
}

// scoreCaps keeps a faulty device from looking like a good place for work because it is idle.
var scoreCaps = map[device.State]float64{
	device.StateOK:               1,
	device.StatePredictedFailure: 0.8,
	device.StateDegraded:         0.6,
	device.StateFailed:           0.3,
}

func faultOf(reason device.Reason) device.Fault {
	return device.Fault{State: verdicts[reason].state, Reason: reason, Action: verdicts[reason].action}
}

// graver reports whether one fault says more than another. Silence says least of all failures.
func graver(a, b device.Fault) bool {
	rank := func(f device.Fault) int {
		rank := 4*int(f.State) + 1
		if f.Action == device.ActionRebootNode {
			rank++
		} else if f.Reason == device.ReasonSilent {
			rank--
		}
		return rank
	}
	return rank(a) > rank(b)
}
