package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestEveryReasonHasAVerdict(t *testing.T) {
	for _, reason := range device.ReasonValues() {
		assert.Contains(t, verdicts, reason)
	}
}

func TestHeatAndSlowdownMustLastThreeReads(t *testing.T) {
	for name, c := range map[string]struct {
		newDevice func() *testDevice
		values    values
		want      device.Reason
	}{
		"hardware slowdown":   {newGPU, values{device.HardwareSlowdown: 1}, device.ReasonHardwareSlowdown},
		"at its limit":        {newGPU, values{device.Temperature: 89, device.TemperatureSlowdownLimit: 89}, device.ReasonOverheating},
		"under its limit":     {newGPU, values{device.Temperature: 88, device.TemperatureSlowdownLimit: 89, device.TemperatureOperatingLimit: 85}, device.ReasonNone},
		"at its margin":       {newGPU, values{device.TemperatureMargin: -2, device.MarginSlowdownLimit: -2}, device.ReasonOverheating},
		"inside its margin":   {newGPU, values{device.Temperature: 88, device.TemperatureMargin: -1, device.MarginSlowdownLimit: -2}, device.ReasonNone},
		"margin not read":     {newGPU, values{device.Temperature: 88, device.MarginSlowdownLimit: -2}, device.ReasonNone},
		"no limit, above 85":  {newGPU, values{device.Temperature: 86}, device.ReasonOverheating},
		"no limit, at 85":     {newGPU, values{device.Temperature: 85}, device.ReasonNone},
		"a CPU with no limit": {newCPU, values{device.Temperature: 94}, device.ReasonNone},
		"a CPU at its limit":  {newCPU, values{device.Temperature: 100, device.TemperatureSlowdownLimit: 100}, device.ReasonOverheating},
	} {
		s := c.newDevice()
		s.read(c.values)
		assert.Equal(t, device.ReasonNone, s.read(c.values).Fault.Reason, name)
		assert.Equal(t, c.want, s.read(c.values).Fault.Reason, name)
	}
}

func TestNonConsecutiveSlowdownsAreNotAFault(t *testing.T) {
	gpu := newGPU()
	for i := range 9 {
		assert.Equal(t, device.StateOK, gpu.read(values{device.HardwareSlowdown: min(float64(i%3), 1)}).Fault.State)
	}
}

func TestMessageIncludesTheFaultDuration(t *testing.T) {
	gpu := newGPU()
	for range 4 {
		gpu.read(values{device.PowerBrake: 1, device.HardwareSlowdown: 1})
	}
	assert.Equal(t, "Hardware power brake for 40s", gpu.read(values{device.PowerBrake: 1, device.HardwareSlowdown: 1}).Message)
}

func TestDriverRecoveryActionSetsTheSuggestedAction(t *testing.T) {
	for number, want := range []device.Action{
		device.ActionNone, device.ActionResetDevice, device.ActionRebootNode, device.ActionRestartWorkload, device.ActionResetDevice,
		device.ActionRestartWorkload, device.ActionResetDevice, device.ActionRebootNode, device.ActionRestartWorkload,
	} {
		assert.Equal(t, want, newGPU().read(values{device.RecoveryAction: float64(number)}).Fault.Action, "action %d", number)
	}
}

func TestFailureStaysUntilAReadShowsRecovery(t *testing.T) {
	gpu := newGPU()
	gpu.read(values{device.RecoveryAction: 1})
	assert.Equal(t, device.ReasonResetRequired, gpu.read(values{device.Temperature: 40}).Fault.Reason)
	for _, outage := range []device.Reason{device.ReasonUnresponsive, device.ReasonSilent, device.ReasonAccessLost} {
		assert.Equal(t, device.ReasonResetRequired, gpu.failRead(outage).Fault.Reason, outage)
	}
	assert.Equal(t, device.StateOK, gpu.read(values{device.RecoveryAction: 0}).Fault.State)

	gpu.failRead(device.ReasonLost)
	s := gpu.failRead(device.ReasonDriverAbsent)
	assert.Equal(t, device.ReasonLost, s.Fault.Reason)
	assert.Equal(t, device.StatusOffline, s.Status)
	assert.Equal(t, 2, s.FailedReads)
	assert.Equal(t, device.StateOK, gpu.read(values{device.Temperature: 40}).Fault.State)
}

func TestUnresponsiveDeviceFailsAfterThirtySeconds(t *testing.T) {
	for silence, want := range map[time.Duration]device.State{30*time.Second - 1: device.StateDegraded, 30 * time.Second: device.StateFailed} {
		s := newGPU().observe(Observation{Outage: Outage{Reason: device.ReasonUnresponsive, Silence: silence}})
		assert.Equal(t, want, s.Fault.State)
		assert.Equal(t, device.StatusOffline, s.Status)
	}
}

func TestSnapshotCountsErrors(t *testing.T) {
	s := newGPU().read(values{device.CorrectedErrors: 5, device.UncorrectedErrors: 2, device.DriverErrors: 1, device.MemoryUsed: 9, device.MemoryTotal: 8})
	assert.EqualValues(t, 8, s.ErrorCount)
	assert.EqualValues(t, 1, s.RejectedReadings, "used memory above total memory must be rejected")
}
