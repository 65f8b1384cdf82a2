// Package check decides whether devices and watchdog targets are fit for work, and gives the reason in one line.
package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// Outcome is the result of a check. Higher values take priority: a known fault is reported even if other devices
// are unknown.
type Outcome uint8

// The outcomes.
const (
	Fit Outcome = iota
	Unknown
	Unfit
)

func (o Outcome) String() string { return [...]string{"fit", "unknown", "unfit"}[o] }

// These begin the findings that no device's verdict causes.
const (
	DriverFailed = "GPU driver failed: "
	TooFewGPUs   = "GPU missing: "
)

// Finding is an outcome and its cause.
type Finding struct {
	Outcome Outcome
	// Reason is the line that check prints.
	Reason string
	// Diagnosis is a shorter line, such as "GPU 3 Xid 79 (...)". It has no duration, so time alone does not change it.
	Diagnosis string
	// Fault is the verdict that caused the outcome. For a backend it has only a reason. It may be zero.
	Fault device.Fault
}

// Node judges every GPU, switch and port of a host. The diagnosis is safe to print.
func Node(host *client.Devices) Finding { return Summarize(new(Criteria).Devices(host)) }

func findingf(outcome Outcome, format string, args ...any) Finding {
	text := fmt.Sprintf(format, args...)
	return Finding{Outcome: outcome, Reason: text, Diagnosis: text}
}

// Summarize returns the most severe finding, with a count of the other findings that are not Fit. If all are Fit,
// it joins their reasons.
func Summarize(findings []Finding) Finding {
	// One failure causes others, such as lost links on other GPUs. The one with an error code is the likely cause.
	summary := slices.MaxFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.Fault.State, b.Fault.State), cmp.Compare(min(len(a.Fault.Code), 1), min(len(b.Fault.Code), 1)))
	})
	summary.Diagnosis = printable.Text(summary.Diagnosis)
	if summary.Outcome == Fit {
		for _, f := range findings[1:] {
			summary.Reason += "; " + f.Reason
		}
		return summary
	}
	problems := 0
	for _, f := range findings {
		if f.Outcome != Fit {
			problems++
		}
	}
	if problems > 1 {
		more := fmt.Sprintf(" (and %d more)", problems-1)
		summary.Reason += more
		summary.Diagnosis += more
	}
	return summary
}
