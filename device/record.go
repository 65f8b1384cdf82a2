package device

import "time"

// Record is what the collector remembers about a device. With storage it survives reboots.
type Record struct {
	// Failures holds the latest hardware failures, oldest first.
	Failures []Failure `json:"failures,omitempty"`
	// Recurring is true from the failure that causes [ReasonRecurring] until the device is cleared.
	Recurring bool `json:"recurring,omitempty"`
	// PassedTests holds the latest passed tests, oldest first.
	PassedTests []TestResult `json:"passed_tests,omitempty"`
	// FailedTest is the cause of [ReasonTestFailed], or nil.
	FailedTest *TestResult `json:"failed_test,omitempty"`
	// FaultSinceTest is true if the device has been degraded or failed, and has not passed a test since that ended.
	FaultSinceTest bool `json:"fault_since_test,omitempty"`
}

// PassedSinceLastFault is false for a device that has never passed a test.
func (r *Record) PassedSinceLastFault() bool { return len(r.PassedTests) > 0 && !r.FaultSinceTest }

// Failure is one period in which a device was [StateFailed] because of its hardware.
type Failure struct {
	// Time, Reason and Code are those of the period's first verdict.
	Time   time.Time `json:"time"`
	Reason Reason    `json:"reason"`
	Code   string    `json:"code,omitempty"`
	// Cleared is true if the failure no longer counts toward [ReasonRecurring].
	Cleared bool `json:"cleared,omitempty"`
}

// TestResult is the result of a test that ran on one device. A test that could not run has no result.
type TestResult struct {
	// Time is when the collector received the result.
	Time   time.Time `json:"time,omitzero"`
	Level  TestLevel `json:"level"`
	Passed bool      `json:"passed"`
	// Message says what failed.
	Message string `json:"message,omitempty"`
	Speeds  Speeds `json:"speeds,omitzero"`
}

// Speeds holds the throughputs that a test measured. One that was not measured is 0.
type Speeds struct {
	// Compute is in operations per second.
	Compute float64 `json:"compute,omitempty"`
	// Memory and HostCopy are in bytes per second.
	Memory   float64 `json:"memory,omitempty"`
	HostCopy float64 `json:"host_copy,omitempty"`
}

//go:generate enumer -text -transform=snake -type=TestLevel -trimprefix=Test -output=generated_test_level.go

// TestLevel is how thorough a test is.
type TestLevel uint8

// The levels, from least to most thorough.
const (
	TestQuick TestLevel = iota
	TestFull
)
