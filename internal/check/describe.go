package check

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// faultDuration matches the part of a verdict's message that grows with time.
var faultDuration = regexp.MustCompile(` for (\d+h)?(\d+m)?\d+s\b`)

// DeviceName returns the name of a device for a message: "GPU 3 (GPU-uuid)", or only the id if it has no index.
func DeviceName(identity *device.Identity) string {
	switch {
	case identity.Kind == device.KindGPU && identity.Index >= 0:
		return fmt.Sprintf("GPU %d (%s)", identity.Index, identity.ID)
	case identity.Kind == device.KindSwitch, identity.Kind == device.KindPort:
		return inventory.Label(identity)
	default:
		return identity.ID
	}
}

// MessageWithAction returns the snapshot's message, followed by the recommended action if there is one.
func MessageWithAction(s *device.Snapshot) string { return withAction(s.Message, s.Fault.Action) }

func withAction(text string, action device.Action) string {
	if action == device.ActionNone {
		return text
	}
	return text + "; action: " + action.String()
}

// verdictFinding describes a device's verdict.
func verdictFinding(outcome Outcome, s *device.Snapshot) Finding {
	cause := faultDuration.ReplaceAllString(s.Message, "")
	// If an error explains another reason, as in "Reset required: Xid 119 (...)", the error says more.
	if _, errorText, found := strings.Cut(cause, ": "); found && s.Fault.Code != "" && s.Fault.Reason != device.ReasonDeviceError {
		cause = errorText
	}
	return Finding{
		Outcome: outcome, Fault: s.Fault,
		Reason:    fmt.Sprintf("%s is %s: %s", DeviceName(&s.Identity), s.Fault.State, MessageWithAction(s)),
		Diagnosis: withAction(inventory.Label(&s.Identity)+" "+cause, s.Fault.Action),
	}
}
