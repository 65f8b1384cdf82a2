package backend

import (
	"errors"
	"fmt"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// ErrSkipped is returned for a slot that was not read this time. Nothing is reported for it.
var ErrSkipped = errors.New("the device was not read")

// Failure is an error with a reason. Any other error makes the devices "not_read".
type Failure struct {
	// Outage is given to all of the backend's devices, or only to the one in Slot. A
	// probe's failure that no device is responsible for has a Detail and no Reason.
	health.Outage
	Slot *Slot
	// NoHardware is true if the host shows no sign of the backend's devices. Unless the
	// configuration names the backend, it is then absent and not down.
	NoHardware bool
	// OwnLimit is true if the collector or its probe has reached a limit, such as on processes or open files.
	OwnLimit bool
	// Probe is set if the shared probe of a [ProbeBackend] has crashed or hung.
	Probe ProbeFault
}

// Fail returns a [*Failure] of the whole backend.
func Fail(reason device.Reason, detail string) *Failure {
	return &Failure{Outage: health.Outage{Reason: reason, Detail: detail}}
}

// NotRead returns a [*Failure] of the whole backend for an error that says nothing about its devices.
// If the cause is one of the collector's own limits, the detail names it.
func NotRead(err error) *Failure {
	failure := Fail(device.ReasonNotRead, err.Error())
	if sentence, reached := host.OwnLimit(err); reached {
		failure.Detail += ": " + sentence
		failure.OwnLimit = true
	}
	return failure
}

func (f *Failure) Error() string { return f.Detail }

// ProbeFault is the way in which a probe failed.
type ProbeFault uint8

// The faults of a probe.
const (
	NoProbeFault ProbeFault = iota
	ProbeCrashed
	ProbeHung
)

// DeadlineError is the [context.Cause] of a read that missed its deadline.
type DeadlineError struct{ Limit time.Duration }

func (e DeadlineError) Error() string { return fmt.Sprint("did not answer in ", e.Limit) }
