package watchdog

import "time"

// State is the current condition of a target.
type State uint8

const (
	// StateStarting is an instance in its startup grace that has not shown any activity yet.
	StateStarting State = iota
	// StateActive is a target that runs without a fault.
	StateActive
	// StateIdle is a target that runs with no work pending.
	StateIdle
	// StateUnknown is a target that is stopped, or whose status cannot be read.
	StateUnknown
	// StateFaulted is a target that has a fault and is not being restarted now.
	StateFaulted
	// StateRestarting is a target that is being restarted, or has not recovered yet after a restart.
	StateRestarting
	// StateFailed is a permanent failure.
	StateFailed
	// StateFinished is a target that has ended normally.
	StateFinished
)

// TargetStats describes one target.
type TargetStats struct {
	ID         string    `json:"id"`
	Scope      string    `json:"scope,omitempty"`
	SlurmJobID string    `json:"slurm_job_id,omitempty"`
	Registered time.Time `json:"registered"`
	State      State     `json:"state"`
	// Fault is set during an episode. Restarted is true if that episode has had a restart.
	Fault     *Fault  `json:"fault,omitempty"`
	Restarted bool    `json:"restarted,omitempty"`
	Breaker   Breaker `json:"breaker"`
	// Ended is true for a job that is no longer running and that the watchdog does not restart. If it crashed, its state stays faulted.
	Ended bool `json:"ended,omitempty"`

	Faults   uint64 `json:"faults"`
	Restarts uint64 `json:"restarts"`
	// Attempts counts the restarts since the count was last reset. See [Policy.ForgetAfter].
	Attempts int `json:"attempts"`

	// Progress counts the items processed since registration.
	Progress uint64 `json:"progress"`
	// SinceProgress is the time since the last progress, or since registration if there was none.
	SinceProgress time.Duration `json:"since_progress"`
	// LongestGap is the longest time without progress while work was pending. Set the stall timeout higher than this.
	LongestGap time.Duration `json:"longest_gap"`
	LastCheck  time.Time     `json:"last_check"`
}

// Stats holds the totals of a watchdog.
type Stats struct {
	Started time.Time `json:"started"`
	// Watched counts all targets. Active counts the targets that are starting, active or idle. Failed counts the
	// targets that have failed permanently.
	Watched      int `json:"watched"`
	Active       int `json:"active"`
	Failed       int `json:"failed"`
	OpenBreakers int `json:"open_breakers"`

	// Faults and Restarts also include targets that have been unregistered.
	Faults   uint64 `json:"faults"`
	Restarts uint64 `json:"restarts"`
	// DroppedEvents counts the events that were not delivered because a subscriber was too slow.
	DroppedEvents uint64    `json:"dropped_events"`
	LastCheck     time.Time `json:"last_check,omitzero"`
}

func (s *Stats) add(target *TargetStats) {
	s.Watched++
	switch target.State {
	case StateStarting, StateActive, StateIdle:
		s.Active++
	case StateFailed:
		s.Failed++
	default:
	}
	if target.Breaker.State == BreakerOpen {
		s.OpenBreakers++
	}
	if target.LastCheck.After(s.LastCheck) {
		s.LastCheck = target.LastCheck
	}
}
