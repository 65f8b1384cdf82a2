package watchdog

import "time"

// FaultKind is the way in which a target failed.
type FaultKind uint8

// The kinds of fault. The watchdog finds the first three by itself; the rest
// are for [Target.Fail].
const (
	FaultCrash FaultKind = iota
	FaultStall
	FaultHeartbeatFailure
	FaultDeviceError
	FaultOutOfMemory
)

// Fault is what is wrong with a target.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Detail is a phrase for people.
	Detail string `json:"detail,omitempty"`
	// Device is the id of the device involved, where that is known.
	Device string `json:"device,omitempty"`
}

// EventKind is what an [Event] announces.
type EventKind uint8

const (
	// EventFault begins an episode.
	EventFault EventKind = iota
	// EventRecovery ends an episode: the target runs and advances again.
	EventRecovery
	// EventPermanentFailure says that the restart attempts are spent.
	EventPermanentFailure
	// EventBreaker says that the circuit breaker changed state.
	EventBreaker
	// EventFinished says that the target ended, as it is allowed to.
	EventFinished
	// EventRestart says how a restart callback ended, if it ran a command or failed.
	EventRestart
	// EventPostponed says why a restart is waiting, once for each reason.
	EventPostponed
)

// Event is something that happened to a target.
type Event struct {
	Kind   EventKind `json:"kind"`
	Target string    `json:"target"`
	Scope  string    `json:"scope,omitempty"`
	Time   time.Time `json:"time"`
	// Incident is shared by the events of one episode, and empty outside one.
	Incident string `json:"incident,omitempty"`
	// Fault is the episode's latest fault.
	Fault Fault `json:"fault"`

	// Attempts is, on a fault, the number of the restart that is to follow, or 0
	// if none is, and on a restart that restart's. On a recovery it counts the
	// episode's restarts, and on a permanent failure all that were not forgotten.
	Attempts int `json:"attempts"`
	// MaxAttempts is 0 where there is no limit or no restart.
	MaxAttempts int `json:"max_attempts"`
	// TotalFaults counts the target's episodes.
	TotalFaults uint64 `json:"total_faults"`
	// Downtime is how long the episode has lasted.
	Downtime time.Duration `json:"downtime"`

	Breaker BreakerState `json:"breaker"`
	// Detail says why the breaker changed, how the last attempt failed, why a
	// restart waits, or how the target finished.
	Detail string `json:"detail,omitempty"`
	// Command is that of the episode's last restart, if it ran one.
	Command *Command `json:"command,omitempty"`
}
