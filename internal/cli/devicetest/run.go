// Package devicetest runs work on idle devices, and judges whether they give right answers at the expected speed.
package devicetest

import (
	"context"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// Request says which devices to test, and how.
type Request struct {
	// Host lists the devices, from Collector or from a direct read. RootPath is as for a direct read.
	Host     *client.Devices
	RootPath string
	// Collector is nil if none runs. It is told the results.
	Collector *client.Client
	// Selectors is empty for every GPU.
	Selectors []inventory.Selector
	Level     Level
	// Clear clears the latched faults of each device that passes. It needs the level Full.
	Clear bool
	// Commands are the operator's own tests, as shell commands.
	Commands []string
}

// Run tests the devices. The context must have a deadline, at which the unfinished tests become [Unknown].
// Run then needs at most three more seconds. The Slurm job in SLURM_JOB_ID does not count as a user of a device.
func Run(_ context.Context, request *Request) *Report {
	return &Report{Level: request.Level, Outcome: Unknown, Reason: "the test cannot run"}
}
