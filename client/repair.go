package client

import (
	"context"
	"net/http"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// TestReport is the request to record the result of a test.
type TestReport struct {
	device.TestResult
	// Clear also ends the device's latched faults, if it has passed a full test.
	Clear bool `json:"clear,omitempty"`
}

// ReportTest adds a test's result to the [device.Record] of the device with an id, a PCI address or an index.
// It returns the device's snapshot, with the verdict that follows from the result.
func (c *Client) ReportTest(ctx context.Context, deviceID string, report *TestReport) (device.Snapshot, error) {
	return call[device.Snapshot](ctx, c, http.MethodPost, path("devices", deviceID, "/test"), report)
}

//go:generate enumer -text -transform=snake -type=RecoveryStep -trimprefix=Step -output=generated_recovery_step.go

// RecoveryStep is one way to recover a GPU.
type RecoveryStep uint8

// The steps, from least to most disruptive.
const (
	// StepSoft opens the GPU again.
	StepSoft RecoveryStep = iota
	// StepHard resets the GPU.
	StepHard
	// StepFull reloads the driver.
	StepFull
)

// RecoveryRequest is the request to recover a GPU now.
type RecoveryRequest struct {
	// Step is the only step to run. If it is nil, the configured steps run in order until the GPU is fit.
	Step *RecoveryStep `json:"step,omitempty"`
}

// Recovery is the outcome of a [RecoveryRequest].
type Recovery struct {
	// Recovered is true if the last step worked, and left the GPU fit for work and in no need of a reset.
	Recovered bool         `json:"recovered"`
	Steps     []StepResult `json:"steps"`
	// Device is the GPU's snapshot afterwards.
	Device device.Snapshot `json:"device"`
}

// StepResult is the outcome of one step.
type StepResult struct {
	Step RecoveryStep `json:"step"`
	// Error is empty if the step recovered the GPU.
	Error   string            `json:"error,omitempty"`
	Command *watchdog.Command `json:"command,omitempty"`
}

// Recover runs the collector's configured recovery on a GPU, and waits for the outcome. That can take minutes, so only
// ctx limits the wait. If ctx ends, a step that has begun still finishes. After an [Error], no step has run.
func (c *Client) Recover(ctx context.Context, deviceID string, request RecoveryRequest) (Recovery, error) {
	withoutTimeout := *c.http
	withoutTimeout.Timeout = 0
	return call[Recovery](ctx, &Client{base: c.base, http: &withoutTimeout}, http.MethodPost, path("devices", deviceID, "/recover"), &request)
}
