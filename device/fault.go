package device

import "time"

// Fault is the verdict on a device. That of a sound one has [StateOK] and [ReasonNone].
type Fault struct {
	State  State  `json:"state"`
	Reason Reason `json:"reason"`
	Action Action `json:"action"`
	// Code is that of the error behind [ReasonDeviceError], and Replayed says that
	// it came before the collector did. Nothing is ever done about such a fault.
	Code     string `json:"code,omitempty"`
	Replayed bool   `json:"replayed,omitempty"`
	// Since is when the verdict was first reached.
	Since time.Time `json:"since,omitzero"`
}

// State says whether a device is fit for work.
type State uint8

// The states, from best to worst after the first.
const (
	StateUnknown State = iota
	StateOK
	StatePredictedFailure
	StateDegraded
	StateFailed
)

// Reason says why a device is not [StateOK].
type Reason uint8

// The reasons.
const (
	ReasonNone Reason = iota

	// What a reading shows.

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

	// What errors show: one by its class, or many by their number.

	ReasonDeviceError
	ReasonCorrectedErrors
	ReasonRepeatedErrors

	// Why a device gives no readings.

	ReasonUnavailable
	ReasonUnresponsive
	ReasonSilent
	ReasonLost
	ReasonVanished

	// Why a device cannot be seen, through no fault of its own.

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

// StateChange is a device's move from one verdict to another.
type StateChange struct {
	Device   Identity `json:"device"`
	Previous State    `json:"previous"`
	Fault    Fault    `json:"fault"`
	Message  string   `json:"message"`
	// Incident is shared by the changes from leaving [StateOK] to coming back.
	Incident string `json:"incident"`
}
