package watchdog

import "time"

// State is where a target stands.
type State uint8

const (
	// StateStarting is an instance inside its grace that has yet to show life.
	StateStarting State = iota
	// StateActive is a target that runs with nothing wrong.
	StateActive
	// StateIdle is a target that runs with no work pending.
	StateIdle
	// StateUnknown is a target that is stopped or cannot be seen.
	StateUnknown
	// StateFaulted is a target in an episode.
	StateFaulted
	// StateRestarting is a target that is being restarted, or has yet to recover from it.
	StateRestarting
	// StateFailed is a permanent failure.
	StateFailed
	// StateFinished is a target that has ended and is allowed to.
	StateFinished
)

// TargetStats describes one target.
type TargetStats struct {
	ID         string    `json:"id"`
	Scope      string    `json:"scope,omitempty"`
	Registered time.Time `json:"registered"`
	State      State     `json:"state"`
	// Fault is set during an episode, and Restarted once that has had a restart.
	Fault     *Fault  `json:"fault,omitempty"`
	Restarted bool    `json:"restarted,omitempty"`
	Breaker   Breaker `json:"breaker"`

	Faults   uint64 `json:"faults"`
	Restarts uint64 `json:"restarts"`
	// Attempts counts the restarts that have not been forgotten.
	Attempts int `json:"attempts"`

	// Progress counts the items processed since registration.
	Progress uint64 `json:"progress"`
	// SinceProgress is the time since the last progress, or else since registration.
	SinceProgress time.Duration `json:"since_progress"`
	// LongestGap is the longest wait for progress with work pending, which a
	// stall timeout has to exceed.
	LongestGap time.Duration `json:"longest_gap"`
	LastCheck  time.Time     `json:"last_check"`
}

// Stats sums up a watchdog.
type Stats struct {
	Started time.Time `json:"started"`
	// Watched counts the targets, Active those that are starting, active or
	// idle, and Failed those that have failed permanently.
	Watched      int `json:"watched"`
	Active       int `json:"active"`
	Failed       int `json:"failed"`
	OpenBreakers int `json:"open_breakers"`

	// Faults and Restarts include those of targets since unregistered.
	Faults   uint64 `json:"faults"`
	Restarts uint64 `json:"restarts"`
	// DroppedEvents counts those that a subscriber fell too far behind to be given.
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
