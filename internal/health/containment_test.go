package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestOneMemoryErrorHasOneVerdictInWhateverOrderItIsReported(t *testing.T) {
	type step func(*testDevice)
	xid := func(code string) step { return func(d *testDevice) { d.recordError(code, 1) } }
	replayed := func(code string) step { return func(d *testDevice) { d.replayError(code) } }
	read := func(uncorrected, pending, action float64) step {
		return func(d *testDevice) {
			d.read(values{device.UncorrectedErrors: uncorrected, device.RowRemapPending: pending, device.RecoveryAction: action})
		}
	}
	wait := func(d *testDevice) { d.history.EndContainmentWait() }
	anHourPasses := func(d *testDevice) {
		d.now = d.now.Add(time.Hour)
		d.read(values{device.Temperature: 40})
	}
	const ok, predicted, degraded, failed = device.StateOK, device.StatePredictedFailure, device.StateDegraded, device.StateFailed

	for name, c := range map[string]struct {
		steps []step
		// want is the state after each step.
		want []device.State
	}{
		"Xid 94 and the count":          {[]step{xid("94"), read(1, 1, 0)}, []device.State{ok, predicted}},
		"the count and Xid 94":          {[]step{read(1, 1, 0), xid("94")}, []device.State{predicted, predicted}},
		"Xid 94 with no remap":          {[]step{xid("94"), read(1, 0, 0)}, []device.State{ok, predicted}},
		"Xid 48, 63 and 94":             {[]step{xid("48"), xid("63"), xid("94"), wait, read(1, 1, 0)}, []device.State{ok, predicted, predicted, predicted, predicted}},
		"Xid 94 and 48":                 {[]step{xid("94"), xid("48"), wait}, []device.State{ok, predicted, predicted}},
		"Xid 94 comes late":             {[]step{xid("48"), wait, xid("94")}, []device.State{ok, failed, predicted}},
		"Xid 48 alone":                  {[]step{xid("48"), wait, read(1, 1, 0)}, []device.State{ok, failed, failed}},
		"Xid 94 and 95":                 {[]step{xid("94"), xid("95"), xid("94")}, []device.State{ok, failed, failed}},
		"the driver asks for a drain":   {[]step{xid("94"), read(1, 1, 4), read(0, 0, 0)}, []device.State{ok, degraded, ok}},
		"the driver asks for a reset":   {[]step{xid("94"), read(1, 1, 1)}, []device.State{ok, failed}},
		"an old Xid 94":                 {[]step{xid("94"), anHourPasses, anHourPasses, read(1, 0, 0)}, []device.State{ok, ok, ok, failed}},
		"an old Xid 48":                 {[]step{xid("48"), wait, anHourPasses, xid("48"), xid("94")}, []device.State{ok, failed, failed, failed, failed}},
		"before the collector started":  {[]step{replayed("48"), replayed("94"), read(1, 1, 0)}, []device.State{ok, ok, predicted}},
		"contained errors are frequent": {[]step{xid("94"), read(11, 1, 0)}, []device.State{ok, failed}},
	} {
		gpu := newGPU()
		read(0, 0, 0)(gpu)
		var got []device.State
		for _, step := range c.steps {
			step(gpu)
			got = append(got, gpu.fault().State)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestAGPUThatCannotContainErrorsFailsAtOnce(t *testing.T) {
	gpu := newGPU()
	gpu.read(values{device.PageRetirementPending: 0})
	gpu.recordError("48", 1)
	assert.Equal(t, device.StateFailed, gpu.fault().State)
}
