package health

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestErrorsUnderLoadEndOnlyUnderLoad(t *testing.T) {
	for name, c := range map[string]struct {
		counter    device.Sensor
		load       device.Sensor
		reason     device.Reason
		readsToEnd int
	}{
		"corrected errors":    {device.CorrectedErrors, device.ComputeUtilization, device.ReasonCorrectedErrors, 61},
		"with no utilization": {device.CorrectedErrors, device.PowerDraw, device.ReasonCorrectedErrors, 61},
		"NVLink's CRC errors": {device.NVLinkCRCErrors, device.ComputeUtilization, device.ReasonLinkErrors, 2},
	} {
		d := newGPU()
		var errors float64
		read := func(share float64) device.Snapshot {
			if c.load == device.PowerDraw {
				share *= 700
			}
			return d.read(values{c.counter: errors, c.load: share, device.PowerLimit: 700})
		}
		for range 5 {
			errors += 5000
			read(1)
		}
		d.restart(t)
		d.now = d.now.Add(day)
		read(0.1)
		assert.Contains(t, read(0.1).Message, "idle time does not end this verdict", name)
		for range c.readsToEnd - 1 {
			require.Equal(t, c.reason, read(1).Fault.Reason, name)
		}
		assert.Equal(t, device.StateOK, read(1).Fault.State, name)
	}
}

func TestCorrectedErrorsOfAnIdleGPUEndWithTime(t *testing.T) {
	for loadBefore, want := range map[float64]device.State{0: device.StateOK, 1: device.StatePredictedFailure} {
		d := newGPU()
		d.read(values{device.CorrectedErrors: 0, device.ComputeUtilization: loadBefore})
		idle := values{device.CorrectedErrors: 500, device.ComputeUtilization: 0}
		require.Equal(t, device.ReasonCorrectedErrors, d.read(idle).Fault.Reason)
		d.now = d.now.Add(errorWindow)
		assert.Equal(t, want, d.read(idle).Fault.State)
		assert.Equal(t, device.StateOK, d.read(values{device.CorrectedErrors: 0}).Fault.State, "after a reset")
	}
}
