// Package backend is the contract between the code that reads devices and the runner.
//
// A backend only reads. Package runner decides when to read, sets the deadlines, retries,
// pauses, and remembers the devices that stop answering or disappear. The interfaces in
// optional.go add what only some backends can do.
package backend

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

// Backend reads one family of devices.
type Backend interface {
	// Read finds the devices that exist now. The runner makes one call at a time, and
	// cancels the context at the deadline. Return a [*Failure] to give a reason for an error.
	Read(ctx context.Context, progress Progress) (Result, error)
}

// Description is what the rest of the receiver needs to know about a backend.
type Description struct {
	Name device.Backend
	// Vendors names whose devices the backend reads. It is empty for a backend that is not tied to vendors.
	Vendors []string
	// Implied is true for a backend that the configuration does not name. It is no problem if it has no devices.
	Implied bool
	// Kinds lists the kinds of device that the backend reports.
	Kinds []device.Kind
	// Formula returns how its devices are scored.
	Formula func(*health.Config) health.Formula
	// Priority decides which backend reports a device that two of them find.
	Priority Priority
	// ExtraSensors are added to a device that a backend of higher priority reports.
	ExtraSensors []device.Sensor
	// ResettableDriver names the kernel driver of its devices, if recovery may reset them.
	ResettableDriver string
}

// Priority orders backends that can find the same device. The higher one reports it.
type Priority int8

const (
	// PriorityGeneric is for an interface that many vendors' drivers offer, such as OpenCL.
	PriorityGeneric Priority = iota - 1
	// PriorityNative is the default, for a driver's own interface.
	PriorityNative
)

// Instance is a backend that is ready to run.
type Instance struct {
	*Description
	Backend
}

// Settings is what every backend is given.
type Settings struct {
	Root host.Root
	// Interval is the time between collections, and Timeout is how long a device may take to answer a call.
	Interval, Timeout time.Duration
	// Links asks for the readings of each NVLink as well as their sums.
	Links bool
	// Processes asks for the processes on each GPU.
	Processes bool
	// Watched holds the processes of the watchdog's targets. It may be nil.
	Watched ProcessSet
	Logger  *zap.Logger
	// Problems may be nil.
	Problems *problem.List
}

// ProcessSet is a changing set of processes.
type ProcessSet interface {
	PIDs() []int32
}

// Result is what [Backend.Read] found. A device that is in neither list no longer exists.
type Result struct {
	// Observations holds the devices that have been read already.
	Observations []health.Observation
	// Slots holds the devices that can hang separately. The runner reads each under its own deadline.
	Slots []*Slot
	// Problem is set if part of the read failed. The backend is then down.
	Problem health.Outage
	// IfNoDevices is set by a backend that many hosts have no use for. If it has never found
	// a device, this is its problem when the configuration names it. Otherwise it is absent.
	IfNoDevices health.Outage
}

// Slot is a place where the driver lists a device, such as an NVML index. Which device it holds
// is known only once it is read. A backend returns the same *Slot for as long as the place exists.
type Slot struct {
	// Name is for messages.
	Name string
	// Placeholder is reported if the device fails before it is identified.
	// If it has no ID, the backend is reported as down instead.
	Placeholder device.Identity
	// Read reads the device. It may block for ever. The runner makes one call at a time.
	Read func(ctx context.Context, progress Progress) (Reading, error)
}

// Reading is the result of reading a [Slot].
type Reading struct {
	// Device holds the readings or an outage. The runner adds the identity from [Progress.Identified].
	Device health.Observation
	// Hidden is true if this backend cannot read what is in the slot, and that is not a fault:
	// another driver has the device, or a device cgroup hides it.
	Hidden bool
	// Instances holds the GPU's MIG instances. If InstancesIncomplete is true, it may have more.
	Instances           []health.Observation
	InstancesIncomplete bool
	// PIDs lists every process on the device. It is nil if the driver did not list them.
	PIDs []int32
}

// Progress lets a read tell the runner how far it has got. It is safe for concurrent use.
type Progress interface {
	// Answered restarts the deadline, because the driver has answered a call. A slow device has not hung.
	Answered()
	// Allow restarts the deadline with a different limit, for a step that is known to be slow.
	Allow(limit time.Duration)
	// Identified names the device in the slot, and reports whether the configuration wants
	// it. reportsErrors is true if the backend will send the device's errors to its [Listener].
	Identified(identity device.Identity, reportsErrors bool) (wanted bool)
}
