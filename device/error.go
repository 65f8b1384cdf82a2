package device

import "time"

// Error is an error of a device.
type Error struct {
	// DeviceID is a PCI address for a device that no backend reports.
	DeviceID string    `json:"device_id"`
	Time     time.Time `json:"time"`
	// Code is "79" for NVIDIA's Xid 79, and otherwise a word such as "amd_ring_timeout".
	Code   string `json:"code"`
	Source Source `json:"source"`
	// PID is the process that the driver names. That may be whoever called it, and not the cause.
	PID int `json:"pid,omitempty"`
	// GPUInstance is the part of a GPU in MIG mode that the driver names.
	GPUInstance GPUInstance `json:"-"`
	// Executable and Owner are of that process. With no PID, the owner is that of all on the device.
	Executable string `json:"executable,omitempty"`
	Owner
	// Allocation is set where the device is given to one container.
	Allocation
	// Replayed says that it came before the collector started.
	Replayed bool `json:"replayed,omitempty"`

	// The rest follows from the code. State is the verdict that one such error gives.
	Class   string `json:"class"`
	Meaning string `json:"meaning"`
	State   State  `json:"state"`
	Action  Action `json:"action"`
	// Notice is true for one that says nothing bad of the device.
	Notice bool `json:"notice,omitempty"`
}

// Source is who told of an error.
type Source uint8

// The sources. A counter is one of the device's own that has risen.
const (
	SourceNVML Source = iota
	SourceKernelLog
	SourceCounter
)

// Anomaly is a device that behaves unlike itself or its siblings. It is no verdict.
type Anomaly struct {
	DeviceID  string    `json:"device_id"`
	Time      time.Time `json:"time"`
	Deviation Deviation `json:"deviation"`
	// Value and Baseline are in the deviation's unit.
	Value    float64 `json:"value"`
	Baseline float64 `json:"baseline"`
	Incident string  `json:"incident"`
}

// Deviation is what is unusual.
type Deviation uint8

const (
	// DeviationTemperature is against the device's own at a like load, in Celsius.
	DeviationTemperature Deviation = iota
	// DeviationScore is against the device's own at a like load.
	DeviationScore
	// DeviationHotterThanSiblings is against the hottest of them, in Celsius.
	DeviationHotterThanSiblings
	// DeviationSlowerThanSiblings is against the slowest of them, in hertz.
	DeviationSlowerThanSiblings
	// DeviationSuspectedStall is full utilization at idle power, in watts against the limit.
	DeviationSuspectedStall
)
