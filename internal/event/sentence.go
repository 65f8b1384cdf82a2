package event

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Sentence returns a human-readable description of the event, in one line.
func (e *Event) Sentence() string {
	var text string
	switch {
	case e.Watchdog != nil:
		text = watchdogSentence(e.Watchdog)
	case e.State != nil:
		text = stateSentence(e.label(e.State.Device.ID), e.State)
	case e.Anomaly != nil:
		text = anomalySentence(e.label(e.Anomaly.DeviceID), e.Anomaly)
	case e.Job != nil:
		text = jobSentence(e.Job)
	default:
		text = errorSentence(e.label(e.Error.DeviceID), e.Error, e.Count)
	}
	if e.Evidence != nil && len(e.Evidence.Suspects) > 0 {
		text += ". " + evidence.Summary(e.Evidence)
	}
	return printable.Text(text + ".")
}

func (e *Event) label(id string) string { return cmp.Or(e.DeviceLabel, id) }

func stateSentence(label string, change *device.StateChange) string {
	switch change.Fault.State {
	case device.StateOK:
		return fmt.Sprintf("%s recovered: %s", label, change.Message)
	case device.StateFailed:
		return fmt.Sprintf("%s has failed: %s", label, change.Message)
	case device.StatePredictedFailure:
		return fmt.Sprintf("%s is predicted to fail: %s", label, change.Message)
	case device.StateDegraded:
		return fmt.Sprintf("%s is degraded: %s", label, change.Message)
	default:
		return fmt.Sprintf("The health of %s is unknown: %s", label, change.Message)
	}
}

func jobSentence(change *JobChange) string {
	name := change.Label()
	if change.User != "" {
		name += " of user " + change.User
	}
	duration := change.Duration.Round(time.Second)
	if change.State == client.JobStalled {
		return fmt.Sprintf("The %s has stalled: a GPU has been busy on little power for %v, and nothing has advanced", name, duration)
	}
	return fmt.Sprintf("The %s is %s after a stall of %v", name, change.State, duration)
}

func errorSentence(label string, err *device.Error, count int) string {
	text := health.ErrorText(err.Code, err.Meaning) + " on " + label
	if count > 1 {
		text += fmt.Sprintf(", %d times", count)
	}
	if err.Replayed {
		text += ", before the collector started"
	}
	return text
}

// anomalyFormats has a format for the value and the baseline, which are multiplied by the scale.
var anomalyFormats = map[device.Deviation]struct {
	format string
	scale  float64
}{
	device.DeviationTemperature:        {"is at %.0f C, and is usually at %.0f C under this load", 1},
	device.DeviationScore:              {"scores %.3f, and usually scores %.3f under this load", 1},
	device.DeviationHotterThanSiblings: {"is at %.0f C, and other GPUs of its model under the same load are at %.0f C or less", 1},
	device.DeviationSlowerThanSiblings: {"runs at %.0f MHz, and other GPUs of its model under the same load run at %.0f MHz or more", 1e-6},
	device.DeviationSuspectedStall:     {"has a suspected stall: it is fully busy but draws only %.0f W of its %.0f W limit", 1},
}

func anomalySentence(label string, a *device.Anomaly) string {
	f := anomalyFormats[a.Deviation]
	return label + " " + fmt.Sprintf(f.format, a.Value*f.scale, a.Baseline*f.scale)
}

var faultVerbs = map[watchdog.FaultKind]string{
	watchdog.FaultCrash:            "crashed",
	watchdog.FaultStall:            "stalled",
	watchdog.FaultHeartbeatFailure: "stopped answering",
	watchdog.FaultDeviceError:      "had a device error",
	watchdog.FaultOutOfMemory:      "ran out of memory",
}

func watchdogSentence(w *watchdog.Event) string {
	name := w.Target
	if w.Scope != "" {
		name += " of user " + w.Scope
	}
	var text string
	detail := w.Detail
	switch w.Kind {
	case watchdog.EventFault:
		text = fmt.Sprintf("Target %s %s", name, faultVerbs[w.Fault.Kind])
		if w.Fault.Device != "" {
			text += " on " + w.Fault.Device
		}
		detail = w.Fault.Detail
	case watchdog.EventRecovery:
		return fmt.Sprintf("Target %s recovered after %v and %s", name, w.Downtime.Round(time.Millisecond), restarts(w.Attempts))
	case watchdog.EventPermanentFailure:
		text = fmt.Sprintf("Gave up on target %s after %s", name, restarts(w.Attempts))
	case watchdog.EventBreaker:
		text = fmt.Sprintf("The circuit breaker of target %s is %s", name, w.Breaker)
	case watchdog.EventFinished:
		text = fmt.Sprintf("Target %s finished", name)
	case watchdog.EventRestart:
		text = fmt.Sprintf("Restarted target %s (attempt %d)", name, w.Attempts)
		if detail != "" {
			text = fmt.Sprintf("Could not restart target %s (attempt %d)", name, w.Attempts)
		}
	case watchdog.EventPostponed:
		text = fmt.Sprintf("The restart of target %s is postponed", name)
		detail = strings.TrimPrefix(detail, watchdog.ErrPostponed.Error()+": ")
	}
	if detail != "" {
		text += ": " + detail
	}
	return text
}

func restarts(count int) string {
	if count == 1 {
		return "1 restart"
	}
	return fmt.Sprint(count, " restarts")
}
