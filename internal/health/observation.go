package health

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// Observation is the result of reading one device.
type Observation struct {
	device.Identity
	Time     time.Time
	Readings device.Readings
	Links    []device.Link
	// A backend sets only the pid and the readings of each process. Package workloads adds the rest.
	device.Tenants
	// Rejected counts the implausible values that the backend has already left out.
	Rejected uint64
	Outage   Outage
	// ReportsErrors is true if the device's errors would be reported, so that no errors means a count of 0.
	ReportsErrors bool
	// MIG is true if the GPU is in MIG mode, with or without instances.
	MIG bool
}

// Outage is why a device gave no readings. It is zero for a device that answered.
type Outage struct {
	Reason device.Reason
	// Detail is a human-readable explanation of the reason.
	Detail string
	// Silence is how long an unresponsive device has not answered. The runner sets it.
	Silence time.Duration
}
