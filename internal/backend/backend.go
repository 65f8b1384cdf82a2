// Package backend is the contract between the sources of readings and the
// monitor that judges them.
package backend

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Backend reads one family of devices.
type Backend interface {
	// Run sends a report whenever one is due, and sooner on a fault, until the
	// context ends. What goes wrong is in the reports, never an error.
	Run(ctx context.Context, due <-chan struct{}, sink Sink)
}

// Holder is a backend that keeps its devices open.
type Holder interface {
	// Pause returns once the backend has let go of them. It takes them up again
	// when everyone who paused has resumed, or their time is up.
	Pause(ctx context.Context, who Pauser, lasts time.Duration) error
	Resume(ctx context.Context, who Pauser) error
	// Forget stops reporting a device that has vanished.
	Forget(ctx context.Context, id string) error
	// Occupants returns the pids on each device that could be asked, by the device's id.
	Occupants(ctx context.Context) (map[string][]int32, error)
}

// Pauser is who pauses a backend.
type Pauser uint8

// The pausers, neither of whom can end the other's pause.
const (
	Operator Pauser = iota
	Recovery
)

// Sink takes what a backend finds. Its methods do not block.
type Sink interface {
	Report(Report)
	Error(device.Error)
}

// Settings is what every backend is told.
type Settings struct {
	Interval time.Duration
	// Timeout is the deadline for reading one device.
	Timeout time.Duration
	// RootPath is where the host's /proc and /sys are.
	RootPath string
	// Named is true if the configuration asks for this backend, so that its absence is a problem.
	Named bool
	// Links asks for the readings of each NVLink as well as their sums.
	Links bool
	// Processes asks what runs on each GPU.
	Processes bool
	// Wanted says whether a device is to be reported. One that is not need not be read.
	Wanted func(*device.Identity) bool
	// Watched lists the processes of the watchdog's targets.
	Watched  func() []int32
	Logger   *zap.Logger
	Watchdog *watchdog.Watchdog
}

// Presence says whether a backend can see its devices.
type Presence uint8

const (
	// Absent is a backend that has yet to start, or that this host has no use for.
	Absent Presence = iota
	// Up is a backend that works.
	Up
	// Down is a blind spot.
	Down
)

// Report is the outcome of one read.
type Report struct {
	Presence Presence
	// Problem says why the backend is down, and what to do about it.
	Problem Outage
	// Devices lists every device that the backend knows, a MIG instance after its GPU. Any other is forgotten.
	Devices []Observation
	// Complete says that the backend has accounted for all that there are.
	Complete bool
}

// Observation is what a read found of one device.
type Observation struct {
	device.Identity
	Time     time.Time
	Readings device.Readings
	Links    []device.Link
	// Of the tenants, a backend gives the processes, each with only its pid and readings.
	device.Tenants
	// Rejected counts the implausible values that the backend has left out itself.
	Rejected uint64
	Outage   Outage
	// Announces says that the device's errors would be told of, so that none is a count of 0.
	Announces bool
	// MIG says that the GPU is in MIG mode, with or without instances.
	MIG bool
	// Skipped says that the read did not get to this device.
	Skipped bool
}

// Outage is why a device gave no readings. It is zero for one that answered.
type Outage struct {
	Reason device.Reason
	// Detail is a phrase for people.
	Detail string
	// Silence is how long an unresponsive device has been seen not to answer.
	Silence time.Duration
}
