// Package errorclass says what an error code means for its device: how it
// counts, the verdict it gives, what to do about it and when it is over.
//
// A code is an NVIDIA Xid as a bare number ("79"), an NVSwitch SXid
// ("sxid_20034"), or a word ("amd_ring_timeout"). The facts are in classes.yaml.
package errorclass

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

//go:generate enumer -text -transform=snake -type=Kind,Clearing -trimprefix=Kind,Clearing -output=generated_enums.go

// Class is what is known of one error code.
type Class struct {
	// Name is shared by the codes that are treated alike.
	Name string
	// Meaning is a short phrase for people, about this code alone.
	Meaning string
	Kind    Kind
	// State is the verdict that one such error gives.
	State  device.State
	Action device.Action
	Clears Clearing
}

// Kind says which count an error adds to.
type Kind uint8

// The kinds.
const (
	// KindInformational counts nowhere.
	KindInformational Kind = iota
	// KindApplication costs one workload and leaves the device fit, however often it comes.
	KindApplication
	// KindCorrected cost no work.
	KindCorrected
	// KindUncorrected cost work, and is not an application's doing.
	KindUncorrected
)

// Clearing says when the verdict that an error gave ends.
type Clearing uint8

// The clearing rules.
const (
	// ClearingAtOnce goes with [device.StateOK], and only with it: there is nothing to clear.
	ClearingAtOnce Clearing = iota
	// ClearingQuiet is after 10 minutes without another such error.
	ClearingQuiet
	// ClearingReset is on evidence of a reset or a reboot, or by the operator.
	ClearingReset
)
