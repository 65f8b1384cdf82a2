package watchdog

import (
	"context"
	"errors"
)

// Config describes a target.
type Config struct {
	// ID names the target, and is unique within its scope.
	ID string
	// Scope, if set, identifies the owner of the target.
	Scope string
	// SlurmJobID, if set, is copied to the target's events and statistics.
	SlurmJobID string

	// Status, if set, is polled regularly, and once more before a fault is reported or a restart begins. An error or a
	// panic means that the status is unknown, and is not a fault of the target. Running past the context's deadline
	// means that the target did not respond, unless the policy has AwaitStatus.
	Status func(ctx context.Context) (Status, error)

	// Restart, if set, is called to fix a fault. Returning nil is not yet a recovery: the target must then run and
	// make progress. Without Restart, the watchdog only reports faults.
	Restart func(ctx context.Context, attempt *Attempt) error

	// MayEnd is true for a job, and false for a service, which must always run. See [TargetStats.Ended].
	MayEnd bool

	Policy Policy
	// Memory is the state to restore: the last one that the journal received for this target. See [WithJournal].
	Memory Memory
}

// Attempt describes the restart that a restart callback must perform.
type Attempt struct {
	Fault Fault
	// Number counts from 1.
	Number int
	// Command may be set by a callback that ran a command. It is included in the events.
	Command *Command
}

// Command is the result of a restart command.
type Command struct {
	// ExitCode is -1 if the command did not exit by itself.
	ExitCode int    `json:"exit_code"`
	Output   string `json:"output,omitempty"`
}

// ErrPostponed is returned by a restart callback that started nothing and must be called again later. It does not
// count as an attempt, and the callback is called again after one poll interval.
var ErrPostponed = errors.New("restart postponed")

// Status is the result of one poll of a target. The zero value means that the target is running and responding,
// with work pending.
type Status struct {
	Liveness Liveness
	// Instance identifies one run of the target, for example by pid and start time. A change means that the target
	// crashed and something else has already restarted it.
	Instance string
	// Successor marks the first poll of an instance that has taken over from another. The new instance gets its own
	// startup grace. This is not a crash unless Instance has also changed.
	Successor bool
	// Silent prevents this poll from counting as a heartbeat: the target exists, but did not itself respond.
	Silent bool
	// HeartbeatUnknown is true if the caller cannot request or receive heartbeats now, through no fault of the target.
	// The timeouts that depend on heartbeats start again when that ends. It is used even if the poll returns an error.
	HeartbeatUnknown bool
	// LivenessUnknown is true if the caller cannot tell whether the target runs. Set Liveness to Running: the target's
	// heartbeats and progress are still checked, and its state is unknown unless they show a fault.
	LivenessUnknown bool

	// Progress is a running total, used if HasProgress is set. Any change counts as progress, including a counter that
	// starts again from zero.
	Progress    uint64
	HasProgress bool
	Work        Work

	// Fault is a fault that the callback detected. It has the same effect as [Target.Fail].
	Fault *Fault

	// Remains is true if an exited target left processes that may be doing its work, as a daemon that forks does. The
	// target is not restarted while they make progress.
	Remains bool
	// Succeeded is true if a finished target completed its work. This ends any fault that was reported for it.
	Succeeded bool
	// Detail is a human-readable description of how an exited or finished target ended. If it is empty, a finished
	// target that was never seen running causes no event.
	Detail string
	// Device is the id of the device that the target uses. It is included in the target's faults.
	Device string
}

// DecisionDue reports whether a fault or a restart is waiting for the result of a poll. A status callback
// that usually answers from a cache can call it to find out when the answer must be up to date.
func (t *Target) DecisionDue() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	due, _ := t.machine.nextDecision()
	return due <= t.watchdog.now()
}

// StallDue reports whether the running poll is the last one before a stall is reported, or before the restart for
// one begins. If that poll finds no progress, it is the last chance to look at the target as it hangs.
func (t *Target) StallDue() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	due, _ := t.machine.nextDecision()
	kind, _ := t.machine.observed.nextFault()
	return kind == FaultStall && due <= t.machine.polls.startedAt
}

// Liveness is whether a target is running.
type Liveness uint8

const (
	// Running is a target that exists and may be scheduled.
	Running Liveness = iota
	// Stopped is a target that was paused, for example by SIGSTOP. This is not a fault.
	Stopped
	// Exited is a target that has ended unexpectedly.
	Exited
	// Finished is a target that has ended normally.
	Finished
)

// Work is whether a target has work to do.
type Work uint8

const (
	// WorkPending means that a lack of progress is a stall.
	WorkPending Work = iota
	// WorkNone means that the target is idle, so no progress is expected.
	WorkNone
	// WorkUnknown means that progress could not be read. It pauses the stall timeout.
	WorkUnknown
	// WorkAsSet keeps the value from [Target.SetPending].
	WorkAsSet
)
