package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestHarmlessErrorsDoNotChangeTheVerdict(t *testing.T) {
	gpu := newGPU()
	for _, code := range []string{"13", "31", "43", "45", "9999"} {
		gpu.recordError(code, 11760)
	}
	assert.Equal(t, device.StateOK, gpu.read(values{device.Temperature: 40}).Fault.State)
}

func TestOnlyEvidenceOfAResetEndsASevereError(t *testing.T) {
	for name, c := range map[string]struct {
		after func(*testDevice)
		want  device.State
	}{
		"a day passes":                    {func(s *testDevice) { s.now = s.now.Add(24 * time.Hour) }, device.StateFailed},
		"the GPU is briefly unresponsive": {func(s *testDevice) { s.failRead(device.ReasonUnresponsive) }, device.StateFailed},
		"the collector restarts": {func(s *testDevice) {
			state, _ := s.history.TakeChangedState()
			s.history = Restore(state)
		}, device.StateFailed},
		"the energy counter restarts":    {func(s *testDevice) { s.read(values{device.Energy: 5}) }, device.StateOK},
		"the GPU returns to the PCI bus": {func(s *testDevice) { s.failRead(device.ReasonLost) }, device.StateOK},
		"the driver withdraws its reset request": {func(s *testDevice) {
			s.read(values{device.RecoveryAction: 1})
			s.read(values{device.RecoveryAction: 0})
		}, device.StateOK},
		"an operator clears the faults": {func(s *testDevice) { s.history.Clear() }, device.StateOK},
	} {
		gpu := newGPU()
		gpu.read(values{device.Energy: 1000, device.RecoveryAction: 0})
		gpu.recordError("62", 1)
		require.Equal(t, device.ActionResetDevice, gpu.read(values{device.Energy: 1000}).Fault.Action)
		c.after(gpu)
		assert.Equal(t, c.want, gpu.read(values{device.Energy: 1001}).Fault.State, name)
	}
}

func TestErrorJustAfterAResetStaysLatched(t *testing.T) {
	gpu := newGPU()
	gpu.recordError("62", 1)
	gpu.read(values{device.Energy: 1000})
	gpu.recordError("119", 1)
	assert.Equal(t, "119", gpu.read(values{device.Energy: 5}).Fault.Code)
}

func TestLinkNarrowerThanItsSiblingsIsAFaultUntilTheSlotIsAccepted(t *testing.T) {
	gpus := []*testDevice{newGPU(), newGPU(), newGPU(), newGPU()}
	reasonOfFirst := func() (reason device.Reason) {
		for range 5 {
			var siblings []Sibling
			for i, gpu := range gpus {
				s := gpu.read(values{device.PCIeWidth: float64(8 + 8*min(i, 1)), device.PCIeMaxWidth: 16, device.ComputeUtilization: 1})
				siblings = append(siblings, Sibling{Snapshot: &s, History: &gpu.history})
			}
			gpus[0].CompareSiblings(siblings)
			reason = siblings[0].Snapshot.Fault.Reason
		}
		return reason
	}
	assert.Equal(t, device.ReasonPCIeNarrow, reasonOfFirst())
	gpus[0].history.Clear()
	assert.Equal(t, device.ReasonNone, reasonOfFirst())
}

func TestOnlyACounterIncreaseIsAnError(t *testing.T) {
	for sensor, c := range map[device.Sensor]struct {
		increase                 float64
		immediately, afterWindow device.State
	}{
		device.CorrectedErrors:       {100, device.StatePredictedFailure, device.StateOK},
		device.RowsRemappedCorrected: {1, device.StatePredictedFailure, device.StateOK},
		device.UncorrectedErrors:     {1, device.StateFailed, device.StateFailed},
	} {
		gpu := newGPU()
		gpu.identity.Backend = device.BackendDRM
		gpu.read(values{sensor: 7})
		assert.Equal(t, device.StateOK, gpu.read(values{sensor: 7}).Fault.State, sensor)
		assert.Equal(t, c.immediately, gpu.read(values{sensor: 7 + c.increase}).Fault.State, sensor)
		found := gpu.history.TakeFindings().Errors
		require.Len(t, found, 1)
		assert.Equal(t, int(c.increase), found[0].Count)
		gpu.now = gpu.now.Add(errorWindow)
		assert.Equal(t, c.afterWindow, gpu.read(values{sensor: 7 + c.increase}).Fault.State, sensor)
	}
}

func TestReplayedErrorLatchesOnlyIfTheECCCountConfirmsIt(t *testing.T) {
	for uncorrected, want := range []device.State{device.StateOK, device.StateFailed} {
		gpu := newGPU()
		gpu.replayError("79")
		gpu.replayError("48")
		fault := gpu.read(values{device.UncorrectedErrors: float64(uncorrected)}).Fault
		assert.Equal(t, want, fault.State)
		assert.Equal(t, want == device.StateFailed, fault.Replayed)
	}
}

func TestLinkIsFaultyOnlyIfItWasBetterBefore(t *testing.T) {
	for name, c := range map[string]struct {
		before, after values
		want          device.Reason
	}{
		"no bridge":           {values{device.NVLinksUp: 0}, values{device.NVLinksUp: 0}, device.ReasonNone},
		"an NVLink goes down": {values{device.NVLinksUp: 18}, values{device.NVLinksUp: 17}, device.ReasonNVLinkDown},
		"a narrow slot":       {values{device.PCIeWidth: 1}, values{device.PCIeWidth: 1, device.PCIeMaxWidth: 16, device.ComputeUtilization: 1}, device.ReasonNone},
		"idle":                {values{device.PCIeWidth: 16, device.PCIeGeneration: 5}, values{device.PCIeWidth: 8, device.PCIeGeneration: 1, device.ComputeUtilization: 0}, device.ReasonNone},
		"lanes lost":          {values{device.PCIeWidth: 16}, values{device.PCIeWidth: 8, device.ComputeUtilization: 1}, device.ReasonPCIeNarrow},
	} {
		gpu := newGPU()
		gpu.read(c.before)
		gpu.read(c.after)
		gpu.read(c.after)
		assert.Equal(t, c.want, gpu.read(c.after).Fault.Reason, name)
	}
}

func TestAMDErrorsInBothTheLogAndTheCounterAreCountedOnce(t *testing.T) {
	withCounter, withoutCounter := newGPU(), newGPU()
	withCounter.read(values{device.CorrectedErrors: 0})
	withCounter.recordError("amd_ras_correctable", 60)
	assert.Equal(t, device.StateOK, withCounter.read(values{device.CorrectedErrors: 60}).Fault.State)

	withoutCounter.recordError("amd_ras_correctable", 100)
	assert.Equal(t, device.ReasonCorrectedErrors, withoutCounter.read(values{device.Temperature: 40}).Fault.Reason)
}
