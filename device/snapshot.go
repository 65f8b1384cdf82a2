package device

import "time"

// Snapshot is all that is known of one device at one time.
type Snapshot struct {
	Identity
	Time     time.Time `json:"time"`
	Readings Readings  `json:"readings,omitempty"`
	// Links is filled only when per-link metrics are turned on.
	Links []Link `json:"links,omitempty"`

	Tenants

	Availability Availability `json:"availability"`
	// Throttled is true while heat or power holds the clocks down.
	Throttled bool `json:"throttled"`
	// ErrorCount is the sum of the ECC and driver errors.
	ErrorCount uint64 `json:"error_count"`
	LastError  Error  `json:"last_error,omitzero"`
	// FailedReads counts the reads that have failed since one last worked.
	FailedReads int `json:"failed_reads"`
	// RejectedReadings counts the values left out as implausible.
	RejectedReadings uint64 `json:"rejected_readings"`

	// Score runs from 0 to 1. It means nothing while Status is [StatusUnknown].
	Score   float64       `json:"score"`
	Factors []FactorValue `json:"factors,omitempty"`
	Status  Status        `json:"status"`
	// Message names the cause of the status, for people.
	Message string `json:"message"`
	Fault   Fault  `json:"fault"`
}

// Availability says whether a device answers.
type Availability uint8

// A device's availability is unknown while something other than the device
// keeps it out of sight.
const (
	AvailabilityUnknown Availability = iota
	AvailabilityOnline
	AvailabilityOffline
)

// Status is the band that the score falls in.
type Status uint8

// The statuses, from best to worst after the first.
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

// FactorValue is how a device did on one factor, from 0 to 1.
type FactorValue struct {
	Factor Factor  `json:"factor"`
	Value  float64 `json:"value"`
}
