// Package kernellog reads device errors from the kernel's log, in the record format of /dev/kmsg.
//
// It only parses the records. Package errorclass defines what each error code means for a device.
package kernellog

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

//go:generate enumer -text -transform=lower -type=Origin -trimprefix=Origin -output=generated_enums.go

// Message is one error, or one step of a driver's recovery from it.
type Message struct {
	// Time is the record's timestamp if the record is replayed. Otherwise it is the time of reading, because the kernel's clock
	// drifts, and stops while the host is suspended.
	Time time.Time
	// Sequence is the number of the message's first record, which is unique within a boot.
	Sequence uint64
	// Replayed is true if the record already existed when the log was opened.
	Replayed bool
	Origin   Origin
	// Code is an Xid ("79"), an SXid ("sxid_20034") or a word ("amd_ring_timeout"). It is empty if the driver has started the device.
	Code string
	// Line is the printable text of the message's first record.
	Line string
	// Count is the number of errors that the message reports. It is at least 1.
	Count int
	// Fatal is true if the driver marked an NVLink5 Xid or an SXid as fatal.
	Fatal bool
	// Injected is true for an NVLink5 Xid that was caused by error injection.
	Injected bool
	// Recovered is true if the whole device was reset or started successfully. It is false for the reset of one queue or engine.
	Recovered bool
	// RecoveryAction, if not nil, is the action that NVIDIA's driver now requests, as NVML's code.
	RecoveryAction *float64
	// PCIAddress is in the form that sysfs uses, "0000:9b:00.0", or empty. For an SXid it is the address of the NVSwitch.
	PCIAddress string
	// GPUInstance is the MIG GPU instance that an Xid names, if any.
	GPUInstance device.GPUInstance
	// PID is in the host's pid namespace, or 0. For an Xid it may be the process that called the driver, not the one that caused
	// the error.
	PID int
	// ProcessName is printable UTF-8, or empty.
	ProcessName string
	// Owner is the container, pod and job of a process that the out-of-memory killer killed.
	Owner device.Owner

	// uptime is the timestamp of the message's first record.
	uptime time.Duration
}

// nameVictim adds the program and the owner of a killed process to its error. The process may be gone from /proc by now.
func (m *Message) nameVictim(err *device.Error) {
	if m.Origin == OriginOOM {
		err.Executable = m.ProcessName
		err.Owner = m.Owner
	}
}

// Origin is the driver or subsystem that logged a message.
type Origin uint8

// The origins.
const (
	OriginNVIDIA Origin = iota
	OriginNVSwitch
	OriginAMD
	OriginIntel
	// OriginHost is the processors and their memory: machine checks, APEI and EDAC.
	OriginHost
	// OriginOOM is the out-of-memory killer. The message's PID is the killed process.
	OriginOOM
	// OriginPCIe is the PCIe bus. The message's address is that of a port or a device, which no backend may report.
	OriginPCIe
)

// vendors has the vendor of each origin's devices.
var vendors = map[Origin]string{OriginNVIDIA: "NVIDIA", OriginNVSwitch: "NVIDIA", OriginAMD: "AMD", OriginIntel: "Intel"}

// identity returns what a message shows of its device. It is zero unless the message has the address of a vendor's device.
func (m *Message) identity() device.Identity {
	if m.PCIAddress == "" || vendors[m.Origin] == "" {
		return device.Identity{}
	}
	identity := device.Identity{ID: m.PCIAddress, Kind: device.KindGPU, Vendor: vendors[m.Origin], PCIAddress: m.PCIAddress, Index: -1}
	if m.Origin == OriginNVSwitch {
		identity.Kind = device.KindSwitch
	}
	return identity
}
