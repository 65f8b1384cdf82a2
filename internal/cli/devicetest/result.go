package devicetest

import (
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

//go:generate enumer -text -transform=snake -type=Level,Outcome -output=generated_enums.go

// Level is how much a test does.
type Level uint8

const (
	// Quick tests a small part of the memory.
	Quick Level = iota
	// Full tests most of the memory, with more patterns, and computes for longer.
	Full
)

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
	Level Level `json:"level"`
	// Outcome is the worst of the devices and the problems.
	Outcome Outcome `json:"result"`
	// Reason is one line that explains the outcome, and names the device.
	Reason  string    `json:"reason"`
	Devices []*Result `json:"devices"`
}

// Result is the result for one device.
type Result struct {
	device.Identity
	Outcome Outcome `json:"result"`
	// Reason is empty if the device has passed.
	Reason string `json:"reason,omitempty"`
	// Cleared is true if the collector has cleared the device's latched faults.
	Cleared bool `json:"cleared,omitempty"`
}
