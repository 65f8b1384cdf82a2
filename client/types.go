package client

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Duration is a length of time. In JSON it is text such as "90s", or a number of seconds.
type Duration time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Duration) UnmarshalJSON(data []byte) error {
	var seconds float64
	if json.Unmarshal(data, &seconds) == nil && math.Abs(seconds) < 9e9 {
		*d = Duration(seconds * float64(time.Second))
		return nil
	}
	var text string
	if json.Unmarshal(data, &text) == nil {
		if parsed, err := time.ParseDuration(text); err == nil {
			*d = Duration(parsed)
			return nil
		}
	}
	return fmt.Errorf(`%.40q is no duration: give text such as "90s", or a number of seconds`, data)
}

// Registration asks for a job to be watched. A timeout that is left out is off.
type Registration struct {
	StallTimeout     Duration `json:"stall_timeout,omitempty"`
	HeartbeatTimeout Duration `json:"heartbeat_timeout,omitempty"`
	// StartupGrace is 10 minutes if it is nil.
	StartupGrace *Duration `json:"startup_grace,omitempty"`
	// PID, if set, is a process of the caller's whose exit ends the job.
	PID int32 `json:"pid,omitempty"`
	// Self stands for the pid of the process that asks, which in a container does not know
	// how the collector numbers it. No process is followed if the collector cannot see it.
	Self bool `json:"self,omitempty"`
}

// Heartbeat says that a target is alive. What is nil stays as it was.
type Heartbeat struct {
	// Progress is a running total, such as the step.
	Progress *uint64 `json:"progress,omitempty"`
	// Pending says whether there is work to do.
	Pending *bool `json:"pending,omitempty"`
	// QuietFor announces a pause, such as a checkpoint.
	QuietFor *Duration `json:"quiet_for,omitempty"`
	// Error reports a fault that the target has seen for itself.
	Error *watchdog.FaultKind `json:"error,omitempty"`
}

// Finish says that a job has ended. Any status but 0 is a crash.
type Finish struct {
	ExitCode int `json:"exit_code"`
}

// Trip opens a target's circuit breaker until it is reset.
type Trip struct {
	Reason string `json:"reason,omitempty"`
}

// Pause lets go of the GPUs, for 10 minutes if it does not say.
type Pause struct {
	For Duration `json:"for,omitempty"`
}

// BreakerAnswer is the answer to a heartbeat, a trip and a reset.
type BreakerAnswer struct {
	Breaker watchdog.Breaker `json:"breaker"`
}

// Devices is the latest snapshot of every device, and what is needed to know how far to trust them.
type Devices struct {
	// Time is that of the answer, by the clock that the snapshots are stamped with.
	Time time.Time `json:"time"`
	// StaleAfter is the age by which a snapshot should have been replaced.
	StaleAfter Duration          `json:"stale_after"`
	Backends   []Backend         `json:"backends"`
	Devices    []device.Snapshot `json:"devices"`
}

// Stale reports whether one of the snapshots is too old to go by.
func (d *Devices) Stale(s *device.Snapshot) bool {
	return d.Time.Sub(s.Time) > time.Duration(d.StaleAfter)
}

// Backend says whether a source of readings or errors can see its devices.
type Backend struct {
	Name device.Backend `json:"name"`
	// Starting is true until it has listed its devices, or said why it cannot.
	Starting bool `json:"starting,omitempty"`
	// Present is false if this host has no use for it, or that is not known yet.
	Present bool `json:"present"`
	Up      bool `json:"up"`
	// Problem is why it is not up, and Detail says that for people.
	Problem device.Reason `json:"problem,omitempty"`
	Detail  string        `json:"detail,omitempty"`
}

// Down reports whether the backend is a blind spot.
func (b *Backend) Down() bool { return b.Present && !b.Up }

// Why returns the detail or, for a problem that has none, such as a pause, its name.
func (b *Backend) Why() string {
	if b.Detail == "" && b.Problem != device.ReasonNone {
		return b.Problem.String()
	}
	return b.Detail
}

// Targets describes the watchdog and each of its targets. The scope of a
// registered target is the number of its user.
type Targets struct {
	Statistics watchdog.Stats         `json:"statistics"`
	Targets    []watchdog.TargetStats `json:"targets"`
}

// Error is a request that the collector refused.
type Error struct {
	// Status is the HTTP status code.
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (status %d)", e.Message, e.Status) }
