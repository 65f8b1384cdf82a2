package event

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestStateChangeSentences(t *testing.T) {
	cases := map[device.State]struct{ message, want string }{
		device.StateOK:               {"a reset was detected", "GPU 3 recovered: a reset was detected."},
		device.StatePredictedFailure: {"Memory row remap pending", "GPU 3 is predicted to fail: Memory row remap pending."},
		device.StateDegraded:         {"Overheating", "GPU 3 is degraded: Overheating."},
		device.StateFailed:           {"Reset required", "GPU 3 has failed: Reset required."},
		device.StateUnknown:          {"Monitoring paused", "The health of GPU 3 is unknown: Monitoring paused."},
	}
	for _, state := range device.StateValues() {
		e := Event{DeviceLabel: "GPU 3", State: &device.StateChange{Fault: device.Fault{State: state}, Message: cases[state].message}}
		assert.Equal(t, cases[state].want, e.Sentence())
	}
}

func TestErrorSentences(t *testing.T) {
	for want, c := range map[string]struct {
		err   device.Error
		count int
	}{
		"Xid 48 (memory error) on GPU 3.":                               {device.Error{Code: "48", Meaning: "memory error"}, 1},
		"Xid 13 (graphics exception) on GPU 3, 2 times.":                {device.Error{Code: "13", Meaning: "graphics exception"}, 2},
		"Xid 48 (memory error) on GPU 3, before the collector started.": {device.Error{Code: "48", Meaning: "memory error", Replayed: true}, 1},
		"SXid 12028 (switch error) on GPU 3.":                           {device.Error{Code: "sxid_12028", Meaning: "switch error"}, 1},
		"Error ecc_corrected (corrected error) on GPU 3.":               {device.Error{Code: "ecc_corrected", Meaning: "corrected error"}, 1},
	} {
		e := Event{DeviceLabel: "GPU 3", Error: &c.err, Count: c.count}
		assert.Equal(t, want, e.Sentence())
	}
}

func TestAnomalySentences(t *testing.T) {
	cases := map[device.Deviation]struct {
		value, baseline float64
		want            string
	}{
		device.DeviationTemperature:        {81, 62.4, "GPU 3 is at 81 C, and is usually at 62 C under this load."},
		device.DeviationScore:              {0.6, 0.94, "GPU 3 scores 0.600, and usually scores 0.940 under this load."},
		device.DeviationHotterThanSiblings: {81, 60, "GPU 3 is at 81 C, and other GPUs of its model under the same load are at 60 C or less."},
		device.DeviationSlowerThanSiblings: {1100e6, 1980e6, "GPU 3 runs at 1100 MHz, and other GPUs of its model under the same load run at 1980 MHz or more."},
		device.DeviationSuspectedStall:     {119, 700, "GPU 3 has a suspected stall: it is fully busy but draws only 119 W of its 700 W limit."},
	}
	for _, deviation := range device.DeviationValues() {
		c := cases[deviation]
		e := Event{DeviceLabel: "GPU 3", Anomaly: &device.Anomaly{Deviation: deviation, Value: c.value, Baseline: c.baseline}}
		assert.Equal(t, c.want, e.Sentence())
	}
}

func TestWatchdogFaultSentences(t *testing.T) {
	cases := map[watchdog.FaultKind]struct{ device, detail, want string }{
		watchdog.FaultCrash:            {"", "exit status 1", "Target train crashed: exit status 1."},
		watchdog.FaultStall:            {"", "no progress for 5m", "Target train stalled: no progress for 5m."},
		watchdog.FaultHeartbeatFailure: {"", "", "Target train stopped answering."},
		watchdog.FaultDeviceError:      {"GPU-0", "Xid 48", "Target train had a device error on GPU-0: Xid 48."},
		watchdog.FaultOutOfMemory:      {"", "", "Target train ran out of memory."},
	}
	for _, kind := range watchdog.FaultKindValues() {
		c := cases[kind]
		e := Event{Watchdog: &watchdog.Event{Kind: watchdog.EventFault, Target: "train", Fault: watchdog.Fault{Kind: kind, Device: c.device, Detail: c.detail}}}
		assert.Equal(t, c.want, e.Sentence())
	}
}

func TestWatchdogSentences(t *testing.T) {
	tested := map[watchdog.EventKind]bool{}
	for want, w := range map[string]watchdog.Event{
		"Target train of user 1000 crashed.":                       {Kind: watchdog.EventFault, Scope: "1000"},
		"Target train recovered after 1.235s and 1 restart.":       {Kind: watchdog.EventRecovery, Downtime: 1234567 * time.Microsecond, Attempts: 1},
		"Gave up on target train after 3 restarts: exit status 1.": {Kind: watchdog.EventPermanentFailure, Attempts: 3, Detail: "exit status 1"},
		"The circuit breaker of target train is open: 5 failures.": {Kind: watchdog.EventBreaker, Breaker: watchdog.BreakerOpen, Detail: "5 failures"},
		"Target train finished.":                                   {Kind: watchdog.EventFinished},
		"Restarted target train (attempt 2).":                      {Kind: watchdog.EventRestart, Attempts: 2},
		"Could not restart target train (attempt 2): timed out.":   {Kind: watchdog.EventRestart, Attempts: 2, Detail: "timed out"},
		"The restart of target train is postponed: GPU 3 failed.":  {Kind: watchdog.EventPostponed, Detail: "restart postponed: GPU 3 failed"},
	} {
		w.Target = "train"
		assert.Equal(t, want, (&Event{Watchdog: &w}).Sentence())
		tested[w.Kind] = true
	}
	assert.Len(t, tested, len(watchdog.EventKindValues()), "every kind of event needs a case")
}

func TestSentenceUsesTheIDOfADeviceWithNoLabel(t *testing.T) {
	for _, e := range []Event{
		{State: &device.StateChange{Device: device.Identity{ID: "GPU-abc"}}},
		{Error: &device.Error{DeviceID: "GPU-abc"}},
		{Anomaly: &device.Anomaly{DeviceID: "GPU-abc"}},
	} {
		assert.Contains(t, e.Sentence(), "GPU-abc")
	}
}

func TestSentenceHasNoControlCharacters(t *testing.T) {
	e := Event{Watchdog: &watchdog.Event{Kind: watchdog.EventFinished, Target: "train", Detail: "first\nsecond\x1b[2J"}}
	assert.Regexp(t, `^Target train finished: first\PC*second\PC*$`, e.Sentence())
}
