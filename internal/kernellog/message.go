// Package kernellog reads device errors from the kernel's log, in the record format of /dev/kmsg.
//
// It says what the kernel reported. What that means for a device is for package
// errorclass, which knows the same codes.
package kernellog

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

//go:generate enumer -text -transform=lower -type=Origin -trimprefix=Origin -output=generated_enums.go

// Message is one error, or one step of a driver's recovery from it.
type Message struct {
	// Time is the record's own if it is replayed, and else when it was read:
	// the kernel's clock drifts, and stands still while the host is suspended.
	Time time.Time
	// Sequence is the number of the message's first record, which is unique within a boot.
	Sequence uint64
	// Replayed says that the record was already there when the log was opened.
	Replayed bool
	Origin   Origin
	// Code is an Xid ("79"), an SXid ("sxid_20034") or a word ("amd_ring_timeout").
	Code string
	// Count is how many errors the message stands for, and at least 1.
	Count int
	// Fatal is the driver's own word on an NVLink5 Xid or an SXid.
	Fatal bool
	// Injected marks an NVLink5 Xid that a test provoked.
	Injected bool
	// Recovered says that the whole device was reset with success. One queue's or engine's reset is not enough.
	Recovered bool
	// PCIAddress is as sysfs writes it, "0000:9b:00.0", or empty. An SXid's is the switch's.
	PCIAddress string
	// GPUInstance is the part of a GPU in MIG mode that an Xid names.
	GPUInstance device.GPUInstance
	// PID is in the host's namespace, or 0. An Xid's may be whoever called the driver, not the culprit.
	PID int
	// ProcessName is printable UTF-8, or empty.
	ProcessName string
}

// Origin is what a message is about.
type Origin uint8

// The origins.
const (
	OriginNVIDIA Origin = iota
	OriginNVSwitch
	OriginAMD
	OriginIntel
	// OriginHost is the processors and their memory: machine checks, APEI and EDAC.
	OriginHost
	// OriginOOM is the out-of-memory killer, and the process is its victim.
	OriginOOM
)
