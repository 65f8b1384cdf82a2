package watchdog

import (
	"context"
	"errors"
)

// Config describes a target.
type Config struct {
	// ID names the target, and is unique within its scope.
	ID string
	// Scope, if set, says whose target it is.
	Scope string

	// Status, if set, is polled, and called again before a fault is reported or
	// a restart begins. An error or a panic means that the target cannot be
	// seen, which is not its fault. Running past the context's deadline means
	// that it did not answer.
	Status func(ctx context.Context) (Status, error)

	// Restart, if set, is asked to mend a fault. Returning nil is not a
	// recovery: the target must then run and advance. Without it the watchdog
	// only reports.
	Restart func(ctx context.Context, attempt *Attempt) error

	Policy Policy
	// Memory is what a journal was last given for this target, to carry on from.
	Memory Memory
}

// Attempt tells a restart callback why it was called.
type Attempt struct {
	Fault Fault
	// Number counts from 1.
	Number int
	// Command is for a callback that ran one to set. It goes on the events.
	Command *Command
}

// Command is how a restart's command ended.
type Command struct {
	// ExitCode is -1 for one that did not exit by itself.
	ExitCode int    `json:"exit_code"`
	Output   string `json:"output,omitempty"`
}

// ErrPostponed is how a restart callback says that it started nothing because now
// is a bad time. No attempt is spent, and it is asked again after a poll interval.
var ErrPostponed = errors.New("restart postponed")

// Status is one look at a target. The zero value says that it is running and
// answering, with work pending.
type Status struct {
	Liveness Liveness
	// Instance tells one run of the target from the next, as a pid and start
	// time do. A change is a crash that something else has already restarted.
	Instance string
	// Successor marks the first look at an instance that has taken over from another.
	// It gets its own grace, and is no crash unless Instance has changed.
	Successor bool
	// Silent keeps this look from counting as a heartbeat: the target is there,
	// but has not itself answered.
	Silent bool

	// Progress is a running total, if HasProgress is set. Any change is progress,
	// since a counter that starts again has also moved.
	Progress    uint64
	HasProgress bool
	Work        Work

	// Fault is one that the callback has found for itself. It stands as if given to [Target.Fail].
	Fault *Fault

	// Remains says that an exited target has left something behind that may be doing
	// its work, as a daemon does. It is not restarted while that advances.
	Remains bool
	// Succeeded says that a finished target did its work, which ends any fault that was reported of it.
	Succeeded bool
	// Detail says how an exited or finished target ended, for people. Without it,
	// a finished target that was never seen to run raises no event.
	Detail string
	// Device is the id of the device that the target works on, for its faults to name.
	Device string
}

// Liveness says whether a target is running.
type Liveness uint8

const (
	// Running is a target that exists and may be scheduled.
	Running Liveness = iota
	// Stopped is a target that someone paused, as SIGSTOP does. It is not at fault.
	Stopped
	// Exited is a target that is gone and should not be.
	Exited
	// Finished is a target that has ended and is allowed to.
	Finished
)

// Work says whether a target has anything to do.
type Work uint8

const (
	// WorkPending makes flat progress a stall.
	WorkPending Work = iota
	// WorkNone makes flat progress idleness.
	WorkNone
	// WorkUnknown says that progress could not be read, and holds the stall clock.
	WorkUnknown
	// WorkAsSet leaves it to [Target.SetPending].
	WorkAsSet
)
