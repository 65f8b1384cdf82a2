package health

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass"
)

const day = 24 * time.Hour

// readIdle reads a GPU that has no fault.
func (d *testDevice) readIdle() device.Snapshot {
	return d.read(values{device.Temperature: 40, device.Energy: 1000})
}

// failAndReset has the errors happen, and returns the snapshot after a reset.
func (d *testDevice) failAndReset(codes ...string) device.Snapshot {
	d.readIdle()
	for _, code := range codes {
		d.recordError(code, 1)
		d.readIdle()
	}
	return d.read(values{device.Temperature: 40, device.Energy: 1})
}

// restart keeps only what is stored.
func (d *testDevice) restart(t *testing.T) {
	encoded, err := json.Marshal(d.history.state)
	require.NoError(t, err)
	var stored PersistentState
	require.NoError(t, json.Unmarshal(encoded, &stored))
	d.history = Restore(stored)
}

func (d *testDevice) reboot(t *testing.T) {
	d.history.state = d.history.state.AfterReboot()
	d.restart(t)
}

func (d *testDevice) test(level device.TestLevel, failure string) device.Snapshot {
	d.history.RecordTest(device.TestResult{Level: level, Passed: failure == "", Message: failure, Speeds: device.Speeds{Compute: 1e12}})
	return d.readIdle()
}

func newRecurringGPU(t *testing.T) *testDevice {
	d := newGPU()
	for range 3 {
		require.Equal(t, device.StateOK, d.readIdle().Fault.State)
		d.failAndReset("119")
	}
	return d
}

func TestThirdFailureIsRecurringUntilItIsCleared(t *testing.T) {
	d := newRecurringGPU(t)
	d.reboot(t)
	d.now = d.now.Add(30 * day)
	s := d.test(device.TestFull, "")
	assert.Equal(t, []fmt.Stringer{device.StateDegraded, device.ReasonRecurring, device.ActionInspect}, []fmt.Stringer{s.Fault.State, s.Fault.Reason, s.Fault.Action})
	assert.Regexp(t, `^Recurring hardware failures: 3 since \d+-\d+-\d+, most recently Xid 119$`, s.Message)

	d = newRecurringGPU(t)
	d.recordError("48", 1)
	assert.Regexp(t, "^Xid 48 .*recurring$", d.readIdle().Message)
	d.history.Clear()
	s = d.failAndReset("119")
	assert.Equal(t, device.StateOK, s.Fault.State, "the count begins again")
	assert.Len(t, s.Record.Failures, 5)
}

func TestWhatCountsAsAFailure(t *testing.T) {
	for name, c := range map[string]struct {
		// repeated is done three times.
		repeated func(*testDevice)
		want     int
	}{
		"several errors and a reset": {func(d *testDevice) { d.failAndReset("48", "95", "119") }, 3},
		"errors and no reset":        {func(d *testDevice) { d.recordError("119", 1); d.now = d.now.Add(day); d.readIdle() }, 1},
		"an error and a clear":       {func(d *testDevice) { d.history.Clear(); d.readIdle(); d.recordError("119", 1); d.readIdle() }, 3},
		"lost in each boot":          {func(d *testDevice) { d.failRead(device.ReasonLost); d.reboot(t) }, 3},
		"lost, across restarts":      {func(d *testDevice) { d.restart(t); d.replayError("79"); d.failRead(device.ReasonLost) }, 1},
		"reads that come and go":     {func(d *testDevice) { d.failRead(device.ReasonLost); d.readIdle() }, 1},
		"lost once a day":            {func(d *testDevice) { d.failRead(device.ReasonLost); d.now = d.now.Add(day); d.readIdle() }, 3},
		"refused until a reset":      {func(d *testDevice) { d.failRead(device.ReasonResetRequired); d.readIdle() }, 3},
		"a replay of a cleared error": {func(d *testDevice) {
			d.replayError("pcie_fatal")
			d.readIdle()
			d.history.Clear()
			d.readIdle()
			d.restart(t)
		}, 1},
		"a failed test in each boot": {func(d *testDevice) { d.test(device.TestQuick, "wrong"); d.reboot(t) }, 1},
		"tests that fail and pass":   {func(d *testDevice) { d.test(device.TestQuick, "wrong"); d.test(device.TestQuick, "") }, 3},
		"programs' errors":           {func(d *testDevice) { d.failAndReset("13", "31", "43", "94") }, 0},
		"no access":                  {func(d *testDevice) { d.failRead(device.ReasonAccessLost); d.reboot(t) }, 0},
		"a driver mismatch":          {func(d *testDevice) { d.failRead(device.ReasonDriverMismatch); d.reboot(t) }, 0},
		"a hung driver":              {func(d *testDevice) { d.failRead(device.ReasonSilent); d.reboot(t) }, 0},
	} {
		d := newGPU()
		for range 3 {
			c.repeated(d)
		}
		record := d.readIdle().Record
		assert.Len(t, record.Failures, c.want, name)
		assert.Equal(t, c.want == 3, record.Recurring, name)
	}
}

func TestProgramsErrorThatIsConfiguredToFailAGPUDoesNotCount(t *testing.T) {
	config := DefaultConfig()
	config.ErrorClasses = errorclass.Overrides{"31": {State: new(device.StateFailed)}}
	d := newGPU()
	d.Assessor = newAssessor(config)
	d.recordError("31", 1)
	s := d.readIdle()
	assert.Equal(t, device.StateFailed, s.Fault.State)
	assert.Empty(t, s.Record.Failures)
}

func TestLimitsOfRecurring(t *testing.T) {
	for _, c := range []struct {
		failures      int
		within, every time.Duration
		want          bool
	}{{3, 7 * day, 3 * day, true}, {3, 7 * day, 4 * day, false}, {3, 9 * day, 4 * day, true}, {maxFailures, 7 * day, time.Hour, true}, {0, 7 * day, time.Hour, false}} {
		d := newGPU()
		d.config.Limits.RecurringFailures = c.failures
		d.config.Limits.RecurringWithin = c.within
		for range 50 {
			d.now = d.now.Add(c.every)
			d.failAndReset("119")
			d.test(device.TestQuick, "")
		}
		record := d.readIdle().Record
		assert.Equal(t, c.want, record.Recurring, c)
		assert.Len(t, record.Failures, maxFailures)
		assert.Len(t, record.PassedTests, maxPassedTests)
	}
}

func TestFailedTestEndsOnlyWithAPassOfItsLevelOrAClear(t *testing.T) {
	d := newGPU()
	d.test(device.TestQuick, "")
	assert.Equal(t, "Test failed: a bit is stuck", d.test(device.TestFull, "a bit is stuck").Message)
	d.failAndReset()
	d.reboot(t)
	d.test(device.TestQuick, "too slow")
	assert.Equal(t, device.ReasonTestFailed, d.test(device.TestQuick, "").Fault.Reason)
	paused := d.failRead(device.ReasonPaused)
	assert.Equal(t, "Test failed: a bit is stuck", paused.Message)
	assert.False(t, paused.Record.PassedSinceLastFault())
	passed := d.test(device.TestFull, "")
	assert.Equal(t, device.StateOK, passed.Fault.State)
	assert.True(t, passed.Record.PassedSinceLastFault())

	d.test(device.TestFull, "too slow")
	d.history.Clear()
	cleared := d.readIdle()
	assert.Equal(t, device.StateOK, cleared.Fault.State)
	assert.Zero(t, cleared.Record.PassedTests[0].Speeds)
	assert.NotZero(t, passed.Record.PassedTests[0].Speeds, "an earlier snapshot must not change")
}

func TestPassBeforeTheFaultHasEndedIsNoProof(t *testing.T) {
	d := newGPU()
	d.recordError("119", 1)
	d.test(device.TestFull, "")
	s := d.failAndReset()
	assert.False(t, s.Record.PassedSinceLastFault())
	s = d.test(device.TestQuick, "")
	assert.True(t, s.Record.PassedSinceLastFault())
}

func TestClearAfterTestKeepsTheCountAndTheLinks(t *testing.T) {
	d := newRecurringGPU(t)
	d.read(values{device.PCIeWidth: 16})
	d.history.ClearAfterTest()
	assert.Equal(t, device.StateOK, d.readIdle().Fault.State)
	assert.InDelta(t, 16, d.history.state.Width, 0)
	assert.Equal(t, device.ReasonRecurring, d.failAndReset("119").Fault.Reason)
}

func TestLostGPUHasTheCodeOfItsXid(t *testing.T) {
	d := newGPU()
	d.recordError("79", 1)
	s := d.failRead(device.ReasonLost)
	assert.Equal(t, device.ReasonLost, s.Fault.Reason)
	assert.Equal(t, "79", s.Fault.Code)
	assert.Equal(t, "79", s.Record.Failures[0].Code)
	assert.Contains(t, s.Message, "Xid 79")
}
