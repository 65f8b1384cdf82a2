package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// verdict is the state, the suggested action and the message for a reason. A duration, as in " for 40s", may follow the text.
type verdict struct {
	state  device.State
	action device.Action
	text   string
}

var verdicts = map[device.Reason]verdict{
	device.ReasonNone: {state: device.StateOK},

	device.ReasonRowRemapPending:       {device.StatePredictedFailure, device.ActionResetDevice, "Memory row remap pending"},
	device.ReasonCorrectedErrors:       {device.StatePredictedFailure, device.ActionInspect, "High rate of corrected errors"},
	device.ReasonPageRetirementPending: {device.StatePredictedFailure, device.ActionResetDevice, "Memory page retirement pending"},

	device.ReasonDrainRequired:     {device.StateDegraded, device.ActionResetDevice, "Reset required after the running jobs end"},
	device.ReasonPowerBrake:        {device.StateDegraded, device.ActionInspect, "Hardware power brake"},
	device.ReasonHardwareSlowdown:  {device.StateDegraded, device.ActionInspect, "Hardware slowdown"},
	device.ReasonOverheating:       {device.StateDegraded, device.ActionInspect, "Overheating"},
	device.ReasonRecoveryRequested: {device.StateDegraded, device.ActionRestartWorkload, "Recovery requested by the driver"},
	device.ReasonNVLinkDown:        {device.StateDegraded, device.ActionInspect, "NVLink down"},
	device.ReasonXGMIDown:          {device.StateDegraded, device.ActionInspect, "XGMI link down"},
	device.ReasonPCIeNarrow:        {device.StateDegraded, device.ActionInspect, "PCIe link has fewer lanes than expected"},
	device.ReasonRepeatedErrors:    {device.StateDegraded, device.ActionInspect, "Repeated uncorrected errors"},
	device.ReasonFabricNotReady:    {device.StateDegraded, device.ActionInspect, "NVLink fabric not ready"},
	device.ReasonFabricDegraded:    {device.StateDegraded, device.ActionInspect, "NVLink fabric degraded"},
	device.ReasonLinkErrors:        {device.StateDegraded, device.ActionInspect, "Link errors"},
	device.ReasonPortFlapping:      {device.StateDegraded, device.ActionInspect, "Link goes down repeatedly"},
	device.ReasonPortSlow:          {device.StateDegraded, device.ActionInspect, "Link is slower than expected"},
	device.ReasonRecurring:         {device.StateDegraded, device.ActionInspect, "Recurring hardware failures"},
	device.ReasonUnavailable:       {device.StateDegraded, device.ActionInspect, "Reported as unavailable by the driver"},
	device.ReasonUnresponsive:      {device.StateDegraded, device.ActionNone, "Not responding"},

	device.ReasonDeviceError:     {text: "Error"}, // The error's class gives the state and the action.
	device.ReasonRowRemapFailed:  {device.StateFailed, device.ActionInspect, "Memory row remap failed"},
	device.ReasonResetRequired:   {device.StateFailed, device.ActionResetDevice, "Reset required"},
	device.ReasonRebootRequired:  {device.StateFailed, device.ActionRebootNode, "Reboot required"},
	device.ReasonMemoryWorn:      {device.StateFailed, device.ActionInspect, "Memory worn"},
	device.ReasonFabricUnhealthy: {device.StateFailed, device.ActionInspect, "NVLink fabric unhealthy"},
	device.ReasonPortDown:        {device.StateFailed, device.ActionInspect, "Port down"},
	device.ReasonTestFailed:      {device.StateFailed, device.ActionInspect, "Test failed"},
	device.ReasonSilent:          {device.StateFailed, device.ActionInspect, "Considered hung after not responding"},
	device.ReasonLost:            {device.StateFailed, device.ActionRebootNode, "Disconnected from the PCI bus"},
	device.ReasonVanished:        {device.StateFailed, device.ActionInspect, "Device missing"},

	device.ReasonNoSensors:      {text: "No readable sensors"},
	device.ReasonNotRead:        {text: "Could not be read"},
	device.ReasonPaused:         {text: "Monitoring paused"},
	device.ReasonSuspended:      {text: "Suspended to save power"},
	device.ReasonAccessLost:     {text: "No access to the device"},
	device.ReasonDriverAbsent:   {text: "No driver available"},
	device.ReasonDriverMismatch: {text: "Driver and library versions do not match"},
}

// scoreCaps is the highest score for each verdict. Without it, a faulty device would score well because it is idle.
var scoreCaps = map[device.State]float64{
	device.StateOK:               1,
	device.StatePredictedFailure: 0.8,
	device.StateDegraded:         0.6,
	device.StateFailed:           0.3,
}

func faultOf(reason device.Reason) device.Fault {
	return device.Fault{State: verdicts[reason].state, Reason: reason, Action: verdicts[reason].action}
}

// moreSevere reports whether fault a is more severe than fault b. Within one state, a fault that
// needs a reboot ranks highest, and ReasonSilent ranks lowest because it is the least specific.
// An unknown state ranks just above ok.
func moreSevere(a, b device.Fault) bool {
	rank := func(f device.Fault) int {
		if f.State == device.StateUnknown {
			return 4*int(device.StateOK) + 2
		}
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
