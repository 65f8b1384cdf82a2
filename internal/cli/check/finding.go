// Package check decides whether devices and watchdog targets are fit for work, and gives the reason in one line.
package check

import (
	"cmp"
	"fmt"
	"slices"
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

// Finding is an outcome and its reason.
type Finding struct {
	Outcome Outcome
	Reason  string
}

func findingf(outcome Outcome, format string, args ...any) Finding {
	return Finding{outcome, fmt.Sprintf(format, args...)}
}

// Summarize returns the most severe finding, with a count of the other findings that are not Fit. If all are Fit,
// it joins their reasons.
func Summarize(findings []Finding) Finding {
	summary := slices.MaxFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Outcome, b.Outcome) })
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
		summary.Reason += fmt.Sprintf(" (and %d more)", problems-1)
	}
	return summary
}
