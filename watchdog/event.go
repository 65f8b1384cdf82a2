package watchdog

import "time"

// FaultKind is the way in which a target failed.
type FaultKind uint8

// The kinds of fault. The watchdog detects the first three. Callers report the others with [Target.Fail].
const (
	FaultCrash FaultKind = iota
	FaultStall
	FaultHeartbeatFailure
	FaultDeviceError
	FaultOutOfMemory
)

// Fault describes a problem with a target.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Detail is a human-readable description.
	Detail string `json:"detail,omitempty"`
	// Device is the id of the device involved, if known.
	Device string `json:"device,omitempty"`
}

// EventKind is the type of an [Event].
type EventKind uint8

const (
	// EventFault begins an episode.
	EventFault EventKind = iota
	// EventRecovery ends an episode: the target runs and makes progress again.
	EventRecovery
	// EventPermanentFailure reports that all restart attempts are used.
	EventPermanentFailure
	// EventBreaker reports that the circuit breaker changed state.
	EventBreaker
	// EventFinished reports that the target ended normally.
	EventFinished
	// EventRestart reports the result of a restart callback that ran a command or failed, or a call of [Target.Restarted].
	EventRestart
	// EventPostponed reports why a restart is postponed. It is sent again only when the reason changes.
	EventPostponed
)

// Event is something that happened to a target.
type Event struct {
	Kind   EventKind `json:"kind"`
	Target string    `json:"target"`
	Scope  string    `json:"scope,omitempty"`
	Time   time.Time `json:"time"`
	// SlurmJobID is that of the target's [Config].
	SlurmJobID string `json:"slurm_job_id,omitempty"`
	// Incident is the id of the episode. It is empty outside an episode.
	Incident string `json:"incident,omitempty"`
	// Fault is the episode's latest fault.
	Fault Fault `json:"fault"`

	// Attempts depends on Kind:
	//   - EventFault: the number of the next restart, or 0 if there will be none.
	//   - EventRestart: the number of that restart.
	//   - EventRecovery: the count of restarts in the episode.
	//   - EventPermanentFailure: the count of restarts since the count was last reset.
	Attempts int `json:"attempts"`
	// MaxAttempts is 0 if there is no limit, or if the target has no restart callback.
	MaxAttempts int `json:"max_attempts"`
	// TotalFaults counts the target's episodes.
	TotalFaults uint64 `json:"total_faults"`
	// Downtime is how long the episode has lasted.
	Downtime time.Duration `json:"downtime"`

	Breaker BreakerState `json:"breaker"`
	// Detail explains why the breaker changed, why the last attempt failed, why a restart is postponed, or how the
	// target finished.
	Detail string `json:"detail,omitempty"`
	// Command is the result of the command that the episode's last restart ran, if any.
	Command *Command `json:"command,omitempty"`
}
