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
	if s.Fault.Reason == device.ReasonRecurring {
		return text + ": " + a.recurringDetail(&s.Record)
	}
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
	if s.Fault.Reason == device.ReasonTestFailed {
		duration, detail = 0, s.Record.FailedTest.Message
	}
	if duration >= time.Second {
		text += " for " + duration.Round(time.Second).String()
	}
	if detail != "" {
		text += ": " + detail
	}
	// The operator who is about to reset or clear the device must know this.
	if s.Record.Recurring {
		text += "; its hardware failures are recurring"
	}
	return text
}

// ErrorText returns an error's name and meaning, as in "Xid 48 (Uncorrectable memory error)".
func ErrorText(code, meaning string) string { return errorName(code) + " (" + meaning + ")" }

func errorName(code string) string {
	if isXid(code) {
		return "Xid " + code
	}
	if number, ok := strings.CutPrefix(code, "sxid_"); ok {
		return "SXid " + number
	}
	return "Error " + code
}
