package health

import (
	"strconv"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// message describes the verdict. For a device with no fault, it lists the causes of a lowered score.
func (a *Assessor) message(s *device.Snapshot, outage Outage, causes []string) string {
	switch {
	case s.Fault.Reason != device.ReasonNone:
		return a.faultMessage(s, outage)
	case s.Status == device.StatusUnknown:
		return "No score: the device reports none of the readings that the score uses"
	case len(causes) > 0:
		return "No fault; the score is lowered by " + strings.Join(causes, ", ")
	default:
		return "No fault"
	}
}

func (a *Assessor) faultMessage(s *device.Snapshot, outage Outage) string {
	text := verdicts[s.Fault.Reason].text
	duration := s.Time.Sub(s.Fault.Since)
	if s.Fault.Reason == device.ReasonUnresponsive || s.Fault.Reason == device.ReasonSilent {
		duration = max(duration, outage.Silence)
	}
	if code := s.Fault.Code; code != "" {
		errorText := ErrorText(code, a.classes.Lookup(code, false).Meaning)
		if s.Fault.Reason == device.ReasonDeviceError {
			text = errorText
		} else {
			text += ": " + errorText
		}
		outage.Detail = ""
	}
	if duration >= time.Second {
		text += " for " + duration.Round(time.Second).String()
	}
	if temperature, ok := s.Readings.Value(device.Temperature); ok && s.Fault.Reason == device.ReasonOverheating {
		text += CauseWith(": the core is at ", " C")(temperature)
	}
	if outage.Detail != "" {
		text += ": " + outage.Detail
	}
	return text
}

// ErrorText returns an error's name and meaning, as in "Xid 48 (Uncorrectable memory error)".
func ErrorText(code, meaning string) string {
	name := "Error " + code
	if _, err := strconv.Atoi(code); err == nil {
		name = "Xid " + code
	} else if number, ok := strings.CutPrefix(code, "sxid_"); ok {
		name = "SXid " + number
	}
	return name + " (" + meaning + ")"
}
