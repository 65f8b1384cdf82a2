// Package errorclass defines what an error code means for its device: how the error is counted, the verdict, the recommended
// action, and when the verdict clears.
//
// A code is an NVIDIA Xid as a bare number ("79"), an NVSwitch SXid
// ("sxid_20034"), or a word ("amd_ring_timeout"). The classes are defined in classes.yaml.
package errorclass

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

//go:generate enumer -text -transform=snake -type=Kind,Clearing -trimprefix=Kind,Clearing -output=generated_enums.go

// Class describes how one error code is handled.
type Class struct {
	// Name is shared by all codes that are handled the same way.
	Name string
	// Meaning is a short human-readable description of this code.
	Meaning string
	Kind    Kind
	// State is the verdict after one such error.
	State device.State
	// Reason is the reason of that verdict. ReasonNone stands for [device.ReasonDeviceError].
	Reason device.Reason
	Action device.Action
	Clears Clearing
}

// Kind selects the counter that an error is added to.
type Kind uint8

// The kinds.
const (
	// KindInformational is not counted.
	KindInformational Kind = iota
	// KindApplication affects one workload. The device stays healthy, however often the error occurs.
	KindApplication
	// KindCorrected means that no work was lost.
	KindCorrected
	// KindUncorrected means that work was lost, and that no application caused the error.
	KindUncorrected
)

// Clearing is the rule for when the verdict from an error ends.
type Clearing uint8

// The clearing rules.
const (
	// ClearingAtOnce is used if and only if the state is [device.StateOK], which leaves nothing to clear.
	ClearingAtOnce Clearing = iota
	// ClearingQuiet ends the verdict after 10 minutes without another such error.
	ClearingQuiet
	// ClearingReset ends the verdict when a reset or a reboot is detected, or when the operator clears it.
	ClearingReset
)
