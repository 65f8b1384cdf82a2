package device

import "time"

// Fault is the verdict on a device. That of a sound one has [StateOK] and [ReasonNone].
type Fault struct {
	State  State  `json:"state"`
	Reason Reason `json:"reason"`
	Action Action `json:"action"`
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

	// Why a device gives no readings.

	ReasonUnresponsive
	ReasonSilent
	ReasonLost
	ReasonVanished

	// Why a device cannot be seen, through no fault of its own.

	ReasonNoSensors
	ReasonNotRead
	ReasonPaused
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

// Error is an error that a device's driver announced.
type Error struct {
	DeviceID string    `json:"device_id"`
	Time     time.Time `json:"time"`
	// Code is the vendor's own: "79" for NVIDIA's Xid 79.
	Code string `json:"code"`
}

// StateChange is a device's move from one verdict to another.
type StateChange struct {
	Device   Identity `json:"device"`
	Previous State    `json:"previous"`
	Fault    Fault    `json:"fault"`
	Message  string   `json:"message"`
	// Incident is shared by the changes from leaving [StateOK] to coming back.
	Incident string `json:"incident"`
}
