package devicetest

import (
	"errors"
	"fmt"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

//go:generate enumer -text -transform=snake -type=Outcome -output=generated_enums.go

// Outcome is the result of a test. Higher values take priority.
type Outcome uint8

// The outcomes. Unknown means that the test could not run, or could not finish.
const (
	Passed Outcome = iota
	Unknown
	Failed
)

// Report is the result of one [Run].
type Report struct {
	Level device.TestLevel `json:"level"`
	// Outcome is the worst of the devices and the problems. Reason is one line that explains it.
	Outcome Outcome   `json:"result"`
	Reason  string    `json:"reason"`
	Devices []*Result `json:"devices"`
	// Problems lists why devices that were asked for are not in Devices.
	Problems []string `json:"problems,omitempty"`
}

// Result is the result for one device.
type Result struct {
	device.Identity
	Outcome Outcome `json:"result"`
	// Reason is empty if the device has passed.
	Reason string        `json:"reason,omitempty"`
	Speeds device.Speeds `json:"speeds,omitzero"`
	// TestedMemory is how many bytes have passed the memory patterns.
	TestedMemory uint64 `json:"tested_memory"`
	// Cleared is true if the collector has cleared the device's latched faults.
	Cleared bool `json:"cleared,omitempty"`
	// Notes has what else the operator must know. A note does not change the outcome.
	Notes []string `json:"notes,omitempty"`
}

// deviceFault marks an error that fails the device. Any other error only ends its test.
type deviceFault struct{ error }

func isFault(err error) bool {
	_, is := errors.AsType[deviceFault](err)
	return is
}

// end records an error, unless it is nil or the result is already as bad.
func (r *Result) end(err error) {
	outcome := Unknown
	if isFault(err) {
		outcome = Failed
	}
	if err != nil && outcome > r.Outcome {
		r.Outcome = outcome
		r.Reason = printable.Text(err.Error())
	}
}

// Label names the device in a message.
func (r *Result) Label() string {
	if r.Kind == device.KindCPU {
		return r.ID
	}
	return inventory.Label(&r.Identity)
}

// Explanation says why the device has not passed.
func (r *Result) Explanation() string {
	if r.Outcome == Failed {
		return r.Label() + " failed the test: " + r.Reason
	}
	return r.Label() + " could not be tested: " + r.Reason
}

// NewReport sums up the results and the problems. There must be at least one of either.
func NewReport(level device.TestLevel, results []*Result, problems ...string) *Report {
	report := &Report{Level: level, Devices: append([]*Result{}, results...), Problems: problems}
	notPassed := len(problems)
	if notPassed > 0 {
		report.Outcome = Unknown
		report.Reason = problems[0]
	}
	for _, result := range results {
		if result.Outcome != Passed {
			notPassed++
		}
		if result.Outcome > report.Outcome {
			report.Outcome = result.Outcome
			report.Reason = result.Explanation()
		}
	}
	switch {
	case notPassed > 1:
		report.Reason += fmt.Sprintf(" (and %d more)", notPassed-1)
	case notPassed == 0 && len(results) == 1:
		report.Reason = fmt.Sprintf("%s passed the %s test", results[0].Label(), level)
	case notPassed == 0:
		report.Reason = fmt.Sprintf("%d devices passed the %s test", len(results), level)
	}
	report.Reason = printable.Text(report.Reason)
	return report
}
