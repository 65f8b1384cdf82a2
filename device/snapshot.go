package device

import "time"

// Snapshot holds the readings and health of one device at one time.
type Snapshot struct {
	Identity
	Time     time.Time `json:"time"`
	Readings Readings  `json:"readings,omitempty"`
	// Links is filled only when per-link metrics are turned on.
	Links []Link `json:"links,omitempty"`

	Tenants

	Availability Availability `json:"availability"`
	// Throttled is true while the clocks are lowered because of heat or power.
	Throttled bool `json:"throttled"`
	// ErrorCount is the sum of the ECC and driver errors.
	ErrorCount uint64 `json:"error_count"`
	LastError  Error  `json:"last_error,omitzero"`
	// LastXid is the code of an NVIDIA GPU's last Xid. It is 0 if there was none since the GPU was reset or cleared.
	LastXid int `json:"last_xid,omitempty"`
	// FailedReads counts the failed reads since the last successful read.
	FailedReads int `json:"failed_reads"`
	// RejectedReadings counts the values that were omitted as implausible.
	RejectedReadings uint64 `json:"rejected_readings"`

	// Score is from 0 to 1. Ignore it while Status is [StatusUnknown].
	Score   float64       `json:"score"`
	Factors []FactorValue `json:"factors,omitempty"`
	Status  Status        `json:"status"`
	// Message is a human-readable explanation of the verdict and the status.
	Message string `json:"message"`
	Fault   Fault  `json:"fault"`
	Record  Record `json:"record,omitzero"`
}

// Availability is whether a device responds.
type Availability uint8

// The availabilities. AvailabilityUnknown means that the device cannot be read for a reason other than a fault of
// the device.
const (
	AvailabilityUnknown Availability = iota
	AvailabilityOnline
	AvailabilityOffline
)

// Status is the named range that contains the score.
type Status uint8

// The statuses. After StatusUnknown, they are ordered from best to worst.
const (
	StatusUnknown Status = iota
	StatusHealthy
	StatusWarning
	StatusCritical
	StatusError
	StatusOffline
)

// Factor is one part of the score.
type Factor uint8

// The factors.
const (
	FactorTemperature Factor = iota
	FactorThrottling
	FactorUtilization
	FactorMemory
	FactorPower
	FactorThreads
	FactorErrors
	FactorThermal
	FactorDriver
	FactorCompiler
)

// FactorValue is a device's value for one factor, from 0 to 1.
type FactorValue struct {
	Factor Factor  `json:"factor"`
	Value  float64 `json:"value"`
}
