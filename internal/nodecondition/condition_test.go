package nodecondition

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestDriverProblemIsAFaultOnlyIfANewJobWouldHaveIt(t *testing.T) {
	down := func(reason device.Reason, devices ...device.Snapshot) client.Devices {
		return client.Devices{Backends: []client.Backend{{Name: device.BackendCUDA, Present: true, Cards: 1, Problem: reason}}, Devices: devices}
	}
	working := hostWith(ok, "")
	failed := hostWith(device.Fault{State: device.StateFailed, Reason: device.ReasonRowRemapFailed}, "").Devices[0]
	for want, history := range map[string][]client.Devices{
		"False DriverMismatch":   {startingHost, down(device.ReasonDriverMismatch)},
		"Unknown DriverMismatch": {working, down(device.ReasonDriverMismatch)},
		"False RowRemapFailed":   {working, down(device.ReasonDriverMismatch, failed)},
		"Unknown DriverAbsent":   {down(device.ReasonDriverAbsent)},
		"Unknown AccessLost":     {down(device.ReasonAccessLost)},
		"Unknown NoVerdict":      {{}},
	} {
		var verdicts judge
		var last condition
		for _, host := range history {
			last = verdicts.condition(&host)
		}
		assert.Equal(t, want, fmt.Sprint(last.Status, " ", last.Reason))
	}
}
