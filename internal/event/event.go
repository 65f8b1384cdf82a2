// Package event delivers events to the logs pipeline: immediately, in order for each source, and without blocking the code that reports them.
package event

import (
	"time"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Event holds exactly one of Watchdog, State, Error and Anomaly.
type Event struct {
	Watchdog *watchdog.Event     `json:"watchdog,omitempty"`
	State    *device.StateChange `json:"state,omitempty"`
	Error    *device.Error       `json:"error,omitempty"`
	Anomaly  *device.Anomaly     `json:"anomaly,omitempty"`

	// DeviceLabel names the device in the sentence, as in "GPU 3". It is empty if no backend reports the device.
	DeviceLabel string `json:"device_label,omitempty"`

	// The queue sets the following fields. It keeps a UID or Count that is already set.
	UID      string    `json:"uid"`
	Observed time.Time `json:"observed"`
	// Count is how many equal errors the event represents.
	Count int `json:"count"`
	// Order is the order in which the waiting events were queued.
	Order uint64 `json:"order,omitempty"`
	// Sequence is the order in which events are sent. It is 0 until the event is first sent.
	Sequence uint64 `json:"sequence,omitempty"`
}

// Valid reports whether the event has exactly one kind, and a UID. An event that was read from storage may be invalid.
func (e *Event) Valid() bool {
	kinds := 0
	for _, isSet := range []bool{e.Watchdog != nil, e.State != nil, e.Error != nil, e.Anomaly != nil} {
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
	case s != nil && s.Fault.State == device.StateOK, e.Error != nil && e.Error.Notice,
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

// FromUser reports whether the event is about a target that a user registered through the API.
func (e *Event) FromUser() bool { return e.Watchdog != nil && e.Watchdog.Scope != "" }
