// Package event delivers events to the logs pipeline: immediately, in order for each source, and without blocking the code that reports them.
package event

import (
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Event holds exactly one of Watchdog, State, Error, Anomaly and Job.
type Event struct {
	Watchdog *watchdog.Event     `json:"watchdog,omitempty"`
	State    *device.StateChange `json:"state,omitempty"`
	Error    *device.Error       `json:"error,omitempty"`
	Anomaly  *device.Anomaly     `json:"anomaly,omitempty"`

	Job *JobChange `json:"job,omitempty"`
	// Evidence may be set for the stall of a job or a target.
	Evidence *client.Evidence `json:"evidence,omitempty"`
	// DeviceLabel names the device in the sentence, as in "GPU 3". It is empty if no backend reports the device.
	DeviceLabel string `json:"device_label,omitempty"`

	// The queue sets the following fields. It keeps a UID or Count that is already set.

	UID      string    `json:"uid"`
	Observed time.Time `json:"observed"`
	// Count is how many equal errors the event represents.
	Count int `json:"count"`
	// KernelLine is that of the first such error that has one. Error does not store it.
	KernelLine string `json:"kernel_line,omitempty"`
	// Order is the order in which the waiting events were queued.
	Order uint64 `json:"order,omitempty"`
	// Sequence is the order in which events are sent. It is 0 until the event is first sent.
	Sequence uint64 `json:"sequence,omitempty"`
}

// JobChange is the stall of a job if the job's state is stalled, and otherwise its recovery.
type JobChange struct {
	client.Job
	Time     time.Time `json:"time"`
	Incident string    `json:"incident"`
	// Duration is the time without progress for a stall, and the time since the stall for a recovery.
	Duration time.Duration `json:"duration"`
}

// Valid reports whether the event has exactly one kind, and a UID. An event that was read from storage may be invalid.
func (e *Event) Valid() bool {
	kinds := 0
	for _, isSet := range []bool{e.Watchdog != nil, e.State != nil, e.Error != nil, e.Anomaly != nil, e.Job != nil} {
		if isSet {
			kinds++
		}
	}
	return kinds == 1 && e.UID != ""
}

// Time returns when the event happened.
func (e *Event) Time() time.Time {
	switch {
	case e.Watchdog != nil:
		return e.Watchdog.Time
	case e.State != nil:
		return e.State.Fault.Since
	case e.Anomaly != nil:
		return e.Anomaly.Time
	case e.Job != nil:
		return e.Job.Time
	default:
		return e.Error.Time
	}
}

// Severity returns the log record's severity.
func (e *Event) Severity() plog.SeverityNumber {
	w, s := e.Watchdog, e.State
	switch {
	case e.permanentFailure(), s != nil && s.Fault.State == device.StateFailed, e.Error != nil && e.Error.State == device.StateFailed:
		return plog.SeverityNumberError
	case s != nil && s.Fault.State == device.StateOK, e.Error != nil && e.Error.Notice, e.Job != nil && e.Job.State != client.JobStalled,
		w != nil && (w.Kind == watchdog.EventRecovery || w.Kind == watchdog.EventFinished),
		w != nil && w.Kind == watchdog.EventRestart && w.Detail == "",
		w != nil && w.Kind == watchdog.EventBreaker && w.Breaker != watchdog.BreakerOpen:
		return plog.SeverityNumberInfo
	default:
		return plog.SeverityNumberWarn
	}
}

func (e *Event) permanentFailure() bool {
	return e.Watchdog != nil && e.Watchdog.Kind == watchdog.EventPermanentFailure
}

// FromUser reports whether the event is about a job, or about a target that a user registered through the API.
func (e *Event) FromUser() bool { return e.Job != nil || (e.Watchdog != nil && e.Watchdog.Scope != "") }

// User returns the uid of an event for which FromUser is true. It is empty if it is not known.
func (e *Event) User() string {
	switch {
	case e.Watchdog != nil:
		return e.Watchdog.Scope
	case e.Job.UID != nil:
		return fmt.Sprint(*e.Job.UID)
	default:
		return ""
	}
}
