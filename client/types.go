package client

import (
	"bytes"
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
	return fmt.Errorf(`%.40q is not a duration: give text such as "90s", or a number of seconds`, data)
}

// Registration is the request to watch a job. A timeout of zero is turned off.
type Registration struct {
	StallTimeout     Duration `json:"stall_timeout,omitempty"`
	HeartbeatTimeout Duration `json:"heartbeat_timeout,omitempty"`
	// StartupGrace is 10 minutes if it is nil.
	StartupGrace *Duration `json:"startup_grace,omitempty"`
	// PID, if set, is a process of the calling user. The job ends when that process exits.
	PID int32 `json:"pid,omitempty"`
	// Self uses the calling process in place of PID. This also works in a container, where the collector sees a
	// different pid. If the process is not visible to the collector, no process is tracked.
	Self bool `json:"self,omitempty"`
	// SlurmJobID labels the target's events and metrics, if the collector finds no Slurm job for its process.
	SlurmJobID string `json:"slurm_job_id,omitempty"`
}

// Heartbeat reports that a target is alive. A nil field leaves the previous value unchanged.
type Heartbeat struct {
	// Progress is a running total, such as the step number.
	Progress *uint64 `json:"progress,omitempty"`
	// Pending is whether the target has work to do. In JSON it may also be the number of waiting items.
	Pending *bool `json:"pending,omitempty"`
	// QuietFor declares an expected pause, such as a checkpoint.
	QuietFor *Duration `json:"quiet_for,omitempty"`
	// Error reports a fault that the target itself detected.
	Error *watchdog.FaultKind `json:"error,omitempty"`
	// Evidence may go with an Error that is a stall. Without it, the collector collects the evidence before it answers.
	Evidence *Evidence `json:"evidence,omitempty"`
	// Restarted reports that the target has just restarted itself. It counts as a restart of the current incident.
	Restarted bool `json:"restarted,omitempty"`
}

// UnmarshalJSON implements [json.Unmarshaler]. It refuses unknown keys.
func (h *Heartbeat) UnmarshalJSON(data []byte) error {
	// heartbeat has the same fields, but not this method.
	type heartbeat Heartbeat
	fields := struct {
		*heartbeat
		Pending *pending `json:"pending"`
	}{(*heartbeat)(h), (*pending)(h.Pending)}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&fields)
	h.Pending = (*bool)(fields.Pending)
	return err
}

type pending bool

// UnmarshalJSON implements [json.Unmarshaler].
func (p *pending) UnmarshalJSON(data []byte) error {
	var items float64
	if json.Unmarshal(data, &items) == nil && items >= 0 {
		*p = items > 0
		return nil
	}
	if json.Unmarshal(data, (*bool)(p)) != nil {
		return fmt.Errorf("pending is %.40s: give true, false or the number of waiting items", data)
	}
	return nil
}

// Finish reports that a job has ended. A nonzero exit code counts as a crash.
type Finish struct {
	ExitCode int `json:"exit_code"`
}

// Trip opens a target's circuit breaker until it is reset.
type Trip struct {
	Reason string `json:"reason,omitempty"`
}

// Pause is the request to release the GPUs. For defaults to 10 minutes.
type Pause struct {
	For Duration `json:"for,omitempty"`
}

// BreakerAnswer is the response to a heartbeat, a trip or a reset.
type BreakerAnswer struct {
	Breaker watchdog.Breaker `json:"breaker"`
}

// Devices holds the latest snapshot of every device, and the information needed to check that the snapshots are
// current and complete.
type Devices struct {
	// Time is the time of the response, on the same clock as the snapshots' times.
	Time time.Time `json:"time"`
	// StaleAfter is the age above which a snapshot is out of date.
	StaleAfter Duration          `json:"stale_after"`
	Backends   []Backend         `json:"backends"`
	Devices    []device.Snapshot `json:"devices"`
	// Jobs lists the jobs that have a GPU.
	Jobs []Job `json:"jobs,omitempty"`
	// Problems lists the collector's own problems.
	Problems []Problem `json:"problems,omitempty"`
}

// Stale reports whether the snapshot is older than StaleAfter.
func (d *Devices) Stale(s *device.Snapshot) bool {
	return d.Time.Sub(s.Time) > time.Duration(d.StaleAfter)
}

// Backend is the state of one source of readings or errors.
type Backend struct {
	Name device.Backend `json:"name"`
	// Starting is true until the backend has listed its devices or reported a problem.
	Starting bool `json:"starting,omitempty"`
	// Present is false if this host has nothing for the backend to read, or if that is not known yet.
	Present bool `json:"present"`
	Up      bool `json:"up"`
	// Problem is the reason why the backend is not up. Detail is its human-readable description.
	Problem device.Reason `json:"problem,omitempty"`
	Detail  string        `json:"detail,omitempty"`
	// Cards is the number of the backend's GPUs on the PCI bus, and ModuleLoaded is whether the kernel has loaded their
	// driver. Both are set only while the backend is down.
	Cards        int  `json:"cards,omitempty"`
	ModuleLoaded bool `json:"module_loaded,omitempty"`
}

// Down reports whether the host has something for the backend to read, but the backend cannot read it.
func (b *Backend) Down() bool { return b.Present && !b.Up }

// Why returns Detail, or the name of Problem if there is no detail, as for a pause.
func (b *Backend) Why() string {
	if b.Detail == "" && b.Problem != device.ReasonNone {
		return b.Problem.String()
	}
	return b.Detail
}

// Targets holds the statistics of the watchdog and of each target. The scope of a registered target is the uid of
// its user.
type Targets struct {
	Statistics watchdog.Stats         `json:"statistics"`
	Targets    []watchdog.TargetStats `json:"targets"`
}

// Error is an error response from the collector.
type Error struct {
	// Status is the HTTP status code.
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (status %d)", e.Message, e.Status) }
