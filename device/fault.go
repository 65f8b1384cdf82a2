package device

import "time"

// Fault is the verdict on a device. A healthy device has [StateOK] and [ReasonNone].
type Fault struct {
	State  State  `json:"state"`
	Reason Reason `json:"reason"`
	Action Action `json:"action"`
	// Code is the code of the error that caused the fault, if one is known. Replayed is true if that error happened
	// before the collector started. A replayed fault never triggers an automatic action.
	Code     string `json:"code,omitempty"`
	Replayed bool   `json:"replayed,omitempty"`
	// Since is when the verdict was first reached.
	Since time.Time `json:"since,omitzero"`
}

// State is whether a device is fit for work.
type State uint8

// The states. After StateUnknown, they are ordered from best to worst.
const (
	StateUnknown State = iota
	StateOK
	StatePredictedFailure
	StateDegraded
	StateFailed
)

// Reason is why a device is not [StateOK].
type Reason uint8

// The reasons.
const (
	ReasonNone Reason = iota

	// Faults found in readings.

	ReasonRowRemapPending
	ReasonPageRetirementPending
	ReasonPowerBrake
	ReasonHardwareSlowdown
	ReasonOverheating
	ReasonRecoveryRequested
	ReasonRowRemapFailed
	ReasonResetRequired
	ReasonRebootRequired
	ReasonNVLinkDown // nvlink_down
	ReasonPCIeNarrow // pcie_narrow
	ReasonDrainRequired
	ReasonFabricNotReady
	ReasonFabricUnhealthy
	ReasonFabricDegraded
	ReasonLinkErrors
	ReasonMemoryWorn
	ReasonPortDown
	ReasonPortFlapping
	ReasonPortSlow
	ReasonXGMIDown // xgmi_down

	// Faults found from errors, by their class or their count.

	ReasonDeviceError
	ReasonCorrectedErrors
	ReasonRepeatedErrors

	// Faults found in the device's record.
	ReasonRecurring
	ReasonTestFailed

	// Faults of a device that returns no readings.

	ReasonUnavailable
	ReasonUnresponsive
	ReasonSilent
	ReasonLost
	ReasonVanished

	// Reasons why a device cannot be read that are not faults of the device.

	ReasonNoSensors
	ReasonNotRead
	ReasonPaused
	ReasonSuspended
	ReasonAccessLost
	ReasonDriverAbsent
	ReasonDriverMismatch
)

// Action is what an operator should do about a fault.
type Action uint8

// The actions.
const (
	ActionNone Action = iota
	ActionRestartWorkload
	ActionResetDevice
	ActionRebootNode
	ActionInspect
)

// StateChange is a change of a device's verdict.
type StateChange struct {
	Device   Identity `json:"device"`
	Previous State    `json:"previous"`
	Fault    Fault    `json:"fault"`
	Message  string   `json:"message"`
	// Incident is the id shared by all changes from leaving [StateOK] until returning to it.
	Incident string `json:"incident"`
}
