package health

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestRecoveryCause(t *testing.T) {
	severeError := func(gpu *testDevice) device.Snapshot {
		gpu.recordError("62", 1)
		return gpu.read(values{device.Energy: 1000})
	}
	outage := func(reason device.Reason) func(*testDevice) device.Snapshot {
		return func(gpu *testDevice) device.Snapshot { return gpu.failRead(reason) }
	}
	read := func(v values) func(*testDevice) device.Snapshot {
		return func(gpu *testDevice) device.Snapshot { return gpu.read(v) }
	}
	// The monitor does not wait for a read after Reset and Clear.
	judgeAfter := func(change func(*History)) func(*testDevice) device.Snapshot {
		return func(gpu *testDevice) device.Snapshot {
			change(&gpu.history)
			s := device.Snapshot{Identity: gpu.identity, Readings: device.Readings{{Sensor: device.Energy, Value: 1000}}}
			gpu.UpdateVerdict(&s, &gpu.history, gpu.now)
			return s
		}
	}
	for name, c := range map[string]struct {
		fault, fix func(*testDevice) device.Snapshot
		want       string
	}{
		"the energy counter restarts":       {severeError, read(values{device.Energy: 5}), "a reset was detected"},
		"a reset is reported":               {severeError, judgeAfter((*History).Reset), "a reset was detected"},
		"a lost GPU responds":               {outage(device.ReasonLost), read(values{device.Energy: 1001}), "a reset was detected"},
		"an operator clears the faults":     {severeError, judgeAfter((*History).Clear), "an operator cleared its faults"},
		"an unresponsive GPU responds":      {outage(device.ReasonUnresponsive), read(values{device.Energy: 1001}), "it can be read again"},
		"a GPU that was silent responds":    {outage(device.ReasonSilent), read(values{device.Energy: 1001}), "it can be read again"},
		"access is restored":                {outage(device.ReasonAccessLost), read(values{device.Energy: 1001}), "it can be read again"},
		"the readings stop showing a fault": {read(values{device.PowerBrake: 1}), read(values{device.PowerBrake: 0}), "the fault is no longer present"},
	} {
		t.Run(name, func(t *testing.T) {
			gpu := newGPU()
			gpu.read(values{device.Energy: 1000})
			require.NotEqual(t, device.StateOK, c.fault(gpu).Fault.State)
			require.Equal(t, device.StateOK, c.fix(gpu).Fault.State)
			assert.Equal(t, c.want, gpu.history.RecoveryCause())
		})
	}
}

func TestRecoveryCauseIsNotReusedForALaterFault(t *testing.T) {
	gpu := newGPU()
	gpu.history.Clear()
	require.Equal(t, device.StateDegraded, gpu.read(values{device.PowerBrake: 1}).Fault.State)
	require.Equal(t, device.StateOK, gpu.read(values{device.PowerBrake: 0}).Fault.State)
	assert.Equal(t, "the fault is no longer present", gpu.history.RecoveryCause())
}
