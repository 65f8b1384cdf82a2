package client

import (
	"context"
	"net/http"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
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
