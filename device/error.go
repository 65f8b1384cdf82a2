package device

import "time"

// Error is an error that a driver, the kernel or a counter reported for a device.
type Error struct {
	// DeviceID is the device's id, or its PCI address if no backend reports the device.
	DeviceID string    `json:"device_id"`
	Time     time.Time `json:"time"`
	// Code is "79" for NVIDIA's Xid 79, and otherwise a word such as "amd_ring_timeout".
	Code   string `json:"code"`
	Source Source `json:"source"`
	// KernelLine is the first line that the kernel logged for the error. It is left out of snapshots and evidence,
	// because every user can read those, and it may name another user's process.
	KernelLine string `json:"-"`
	// PID is the process named by the driver. It may only have called the driver, without causing the error.
	PID int `json:"pid,omitempty"`
	// GPUInstance is the MIG GPU instance named by the driver.
	GPUInstance GPUInstance `json:"-"`
	// Executable and Owner describe that process. If there is no PID, Owner is what all processes on the device have
	// in common.
	Executable string `json:"executable,omitempty"`
	Owner
	// Allocation is set if the device is allocated to exactly one container.
	Allocation
	// Replayed is true if the error happened before the collector started.
	Replayed bool `json:"replayed,omitempty"`

	// The remaining fields are derived from Code. State is the verdict that a single such error causes.
	Class   string `json:"class"`
	Meaning string `json:"meaning"`
	State   State  `json:"state"`
	Action  Action `json:"action"`
	// Notice is true if the error is only informational.
	Notice bool `json:"notice,omitempty"`
}

// Source is where an error was reported.
type Source uint8

// The sources. SourceCounter means that one of the device's error counters increased.
const (
	SourceNVML Source = iota
	SourceKernelLog
	SourceCounter
)

// Anomaly reports that a device differs from its own history, or from its siblings: the other GPUs of the same
// model on the host. It does not change the verdict.
type Anomaly struct {
	DeviceID  string    `json:"device_id"`
	Time      time.Time `json:"time"`
	Deviation Deviation `json:"deviation"`
	// Value and Baseline are in the deviation's unit.
	Value    float64 `json:"value"`
	Baseline float64 `json:"baseline"`
	Incident string  `json:"incident"`
}

// Deviation is the kind of an anomaly.
type Deviation uint8

const (
	// DeviationTemperature compares the temperature, in Celsius, with the device's own at a similar load.
	DeviationTemperature Deviation = iota
	// DeviationScore compares the score with the device's own at a similar load.
	DeviationScore
	// DeviationHotterThanSiblings compares the temperature, in Celsius, with the hottest sibling's.
	DeviationHotterThanSiblings
	// DeviationSlowerThanSiblings compares the clock, in hertz, with the slowest sibling's.
	DeviationSlowerThanSiblings
	// DeviationSuspectedStall is full utilization at idle power. It compares the power, in watts, with the power
	// limit.
	DeviationSuspectedStall
)
