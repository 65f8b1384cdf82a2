// Package event carries what happened to the logs pipeline: at once, in order,
// and without ever holding up whoever saw it happen.
package event

import (
	"fmt"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Event holds one of the things that can happen.
type Event struct {
	Watchdog *watchdog.Event     `json:"watchdog,omitempty"`
	State    *device.StateChange `json:"state,omitempty"`
	Error    *device.Error       `json:"error,omitempty"`

	Anomaly *device.Anomaly `json:"anomaly,omitempty"`

	// The queue sets what is not set of the rest. Count is how many like errors the event stands for.
	UID      string    `json:"uid"`
	Sequence uint64    `json:"sequence"`
	Observed time.Time `json:"observed"`
	Count    int       `json:"count"`
}

// Valid reports whether the event holds exactly one thing, as one from storage may not.
func (e *Event) Valid() bool {
	held := 0
	for _, holds := range []bool{e.Watchdog != nil, e.State != nil, e.Error != nil, e.Anomaly != nil} {
		if holds {
			held++
		}
	}
	return held == 1
}

// Time is when it happened.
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

// Severity is how much it matters.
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

// Sentence says what happened, for people.
func (e *Event) Sentence() string {
	switch {
	case e.Watchdog != nil:
		return watchdogSentence(e.Watchdog)
	case e.State != nil:
		return fmt.Sprintf("Device %s is %s, was %s (%s).", e.State.Device.ID, e.State.Fault.State, e.State.Previous, e.State.Message)
	case e.Anomaly != nil:
		return anomalySentence(e.Anomaly)
	}
	what := e.Error.Code
	if _, err := strconv.Atoi(what); err == nil {
		what = "Xid " + what
	}
	if e.Count > 1 {
		what += fmt.Sprintf(", %d times", e.Count)
	}
	if e.Error.Replayed {
		what += ", before the collector started"
	}
	return printable.Text(fmt.Sprintf("Device %s reported %s (%s).", e.Error.DeviceID, what, e.Error.Meaning))
}

var anomalyWords = map[device.Deviation]struct {
	format string
	scale  float64
}{
	device.DeviationTemperature:        {"is at %.0f C, where %.0f C is usual at this load", 1},
	device.DeviationScore:              {"scores %.3f, where %.3f is usual at this load", 1},
	device.DeviationHotterThanSiblings: {"is at %.0f C, and its equally loaded siblings at %.0f C or less", 1},
	device.DeviationSlowerThanSiblings: {"runs at %.0f MHz, and its equally loaded siblings at %.0f MHz or more", 1e-6},
	device.DeviationSuspectedStall:     {"has a suspected stall: a process keeps it fully busy on %.0f W of %.0f W", 1},
}

func anomalySentence(a *device.Anomaly) string {
	words := anomalyWords[a.Deviation]
	return fmt.Sprintf("Device %s %s.", a.DeviceID, fmt.Sprintf(words.format, a.Value*words.scale, a.Baseline*words.scale))
}

var faultWords = map[watchdog.FaultKind]string{
	watchdog.FaultCrash:            "crashed",
	watchdog.FaultStall:            "stalled",
	watchdog.FaultHeartbeatFailure: "stopped answering",
	watchdog.FaultDeviceError:      "lost its device",
	watchdog.FaultOutOfMemory:      "ran out of memory",
}

func watchdogSentence(w *watchdog.Event) string {
	var what, detail string
	switch w.Kind {
	case watchdog.EventFault:
		what, detail = faultWords[w.Fault.Kind], w.Fault.Detail
		if w.Fault.Device != "" {
			what += " on " + w.Fault.Device
		}
	case watchdog.EventRecovery:
		what = fmt.Sprintf("recovered after %v and %s", w.Downtime.Round(time.Millisecond), restarts(w.Attempts))
	case watchdog.EventPermanentFailure:
		what, detail = "is given up after "+restarts(w.Attempts), w.Detail
	case watchdog.EventBreaker:
		what, detail = "has its circuit breaker "+w.Breaker.String(), w.Detail
	case watchdog.EventFinished:
		what, detail = "finished", w.Detail
	case watchdog.EventRestart:
		what, detail = fmt.Sprint("had restart ", w.Attempts), w.Detail
		if detail != "" {
			what += ", which failed"
		}
	case watchdog.EventPostponed:
		what, detail = "waits", w.Detail
	}
	if detail != "" {
		what += ": " + detail
	}
	if w.Scope != "" {
		what = "of user " + w.Scope + " " + what
	}
	return printable.Text(fmt.Sprintf("Target %s %s.", w.Target, what))
}

func restarts(count int) string {
	switch count {
	case 0:
		return "no restart"
	case 1:
		return "1 restart"
	default:
		return fmt.Sprint(count, " restarts")
	}
}
