package health

import (
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// scoreMessage is the message of a device with no fault. It lists the causes of a lowered score.
func scoreMessage(s *device.Snapshot, causes []string) string {
	switch {
	case s.Status == device.StatusUnknown:
		return "No score: the device reports none of the readings that the score uses"
	case len(causes) > 0:
		return "No fault; the score is lowered by " + strings.Join(causes, ", ")
	default:
		return "No fault"
	}
}

func (a *Assessor) faultMessage(s *device.Snapshot, detail string, silence time.Duration) string {
	text := verdicts[s.Fault.Reason].text
	duration := s.Time.Sub(s.Fault.Since)
	if s.Fault.Reason == device.ReasonUnresponsive || s.Fault.Reason == device.ReasonSilent {
		duration = max(duration, silence)
	}
	if code := s.Fault.Code; code != "" {
		errorText := ErrorText(code, a.classes.Lookup(code, false).Meaning)
		if s.Fault.Reason == device.ReasonDeviceError {
			text = errorText
		} else {
			text += ": " + errorText
		}
		detail = ""
	} else if s.Fault.Reason == device.ReasonVanished && ShowsAbsence(s.LastError.Code) {
		detail = ErrorText(s.LastError.Code, s.LastError.Meaning)
	}
	if duration >= time.Second {
		text += " for " + duration.Round(time.Second).String()
	}
	if detail != "" {
		text += ": " + detail
	}
	return text
}

// ErrorText returns an error's name and meaning, as in "Xid 48 (Uncorrectable memory error)".
func ErrorText(code, meaning string) string {
	name := "Error " + code
	if isXid(code) {
		name = "Xid " + code
	} else if number, ok := strings.CutPrefix(code, "sxid_"); ok {
		name = "SXid " + number
	}
	return name + " (" + meaning + ")"
}
