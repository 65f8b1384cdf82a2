package health

import (
	"cmp"
	"fmt"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// condition is a fault that readings can show.
type condition struct {
	reason device.Reason
	test   func(*evidence) finding
	// minReads is the number of consecutive reads that must show the fault.
	minReads int
	// toleratesGap is true for a rate of errors. They come in bursts, so one read that does not show the fault may come between those that do.
	toleratesGap bool
}

// conditions lists the faults. The most severe one becomes the verdict, and among equals the first.
var conditions = []condition{
	{reason: device.ReasonRebootRequired, minReads: 1, test: driverRequests(device.ReasonRebootRequired)},
	{reason: device.ReasonRowRemapFailed, minReads: 1, test: flagIsSet(device.RowRemapFailed)},
	{reason: device.ReasonResetRequired, minReads: 1, test: driverRequests(device.ReasonResetRequired)},
	{reason: device.ReasonMemoryWorn, minReads: 1, test: memoryWorn},
	{reason: device.ReasonFabricUnhealthy, minReads: 1, test: fabricUnhealthy},
	{reason: device.ReasonPortDown, minReads: 1, test: portDown},
	{reason: device.ReasonDrainRequired, minReads: 1, test: driverRequests(device.ReasonDrainRequired)},
	{reason: device.ReasonPowerBrake, minReads: 1, test: flagIsSet(device.PowerBrake)},
	{reason: device.ReasonOverheating, minReads: 3, test: overheating},
	{reason: device.ReasonOverheating, minReads: 3, test: lastingThermalSlowdown},
	// This flag is also set briefly while the clocks change.
	{reason: device.ReasonHardwareSlowdown, minReads: 3, test: flagIsSet(device.HardwareSlowdown)},
	{reason: device.ReasonFabricNotReady, minReads: 3, test: fabricNotReady},
	{reason: device.ReasonFabricDegraded, minReads: 1, test: fabricBandwidthDegraded},
	{reason: device.ReasonFabricDegraded, minReads: 3, test: fabricRecovering},
	{reason: device.ReasonNVLinkDown, minReads: 1, test: fewerLinksThanBefore},
	{reason: device.ReasonNVLinkDown, minReads: 2, test: fewerLinksThanSiblings},
	{reason: device.ReasonXGMIDown, minReads: 3, test: flagIsSet(device.XGMILinksDown)},
	{reason: device.ReasonLinkErrors, minReads: 1, test: linkRecoveryFailed},
	{reason: device.ReasonLinkErrors, minReads: 3, test: nvlinkErrors, toleratesGap: true},
	{reason: device.ReasonLinkErrors, minReads: 3, test: pcieReplays, toleratesGap: true},
	{reason: device.ReasonPortFlapping, minReads: 1, test: portFlapping},
	{reason: device.ReasonPortSlow, minReads: 1, test: portSlow},
	{reason: device.ReasonLinkErrors, minReads: 1, test: portErrors},
	{reason: device.ReasonPCIeNarrow, minReads: 3, test: pcieNarrow},
	{reason: device.ReasonRecoveryRequested, minReads: 1, test: driverRequests(device.ReasonRecoveryRequested)},
	{reason: device.ReasonRowRemapPending, minReads: 1, test: flagIsSet(device.RowRemapPending)},
	{reason: device.ReasonPageRetirementPending, minReads: 1, test: flagIsSet(device.PageRetirementPending)},
}

// evidence is the input of a condition's test.
type evidence struct {
	*device.Snapshot
	history *History
	limits  *Limits
	// lasted is how long the reads have shown the condition.
	lasted time.Duration
	// hostIsStarting is true in the first minutes after a boot, while links are still being set up.
	hostIsStarting bool
}

// rate returns how fast a counter rose since the previous read, per second.
func (e *evidence) rate(sensor device.Sensor) (perSecond float64, known bool) {
	counter, known := e.counter(sensor)
	if !known {
		return 0, false
	}
	return counter.increase / counter.interval.Seconds(), true
}

// counter reports false unless this read and an earlier one have the counter.
func (e *evidence) counter(sensor device.Sensor) (counter counterState, known bool) {
	counter = e.history.counters[counterKey{sensor, wholeDevice}]
	return counter, counter.readAt.Equal(e.Time) && counter.interval > 0
}

// finding is the result of a condition's test. With the zero value, the readings that the test
// needs are missing, and the condition keeps its state.
type finding struct {
	known, present bool
	// detail tells people what the readings show. It may be empty.
	detail string
	// state, if not nil, replaces the state of the condition's reason.
	state *device.State
}

func found(format string, values ...any) finding {
	return finding{known: true, present: true, detail: fmt.Sprintf(format, values...)}
}

func (f finding) withState(state device.State) finding {
	f.state = &state
	return f
}

// streak is a series of reads that show one condition.
type streak struct {
	reads int
	since time.Time
	// missed is true if the latest read did not show the condition.
	missed bool
	latest finding
}

func (a *Assessor) testConditions(s *device.Snapshot, history *History) {
	e := &evidence{Snapshot: s, history: history, limits: &a.config.Limits, hostIsStarting: s.Time.Sub(a.booted) < a.config.Limits.BootGrace}
	if s.Kind == device.KindPort {
		e.trackPort()
	}
	if history.streaks == nil {
		history.streaks = make([]streak, len(conditions))
	}
	for i := range conditions {
		current := &history.streaks[i]
		since := cmp.Or(current.since, s.Time)
		e.lasted = s.Time.Sub(since)
		switch result := conditions[i].test(e); {
		case !result.known:
		case result.present:
			*current = streak{reads: current.reads + 1, since: since, latest: result}
		case conditions[i].toleratesGap && !current.missed:
			current.missed = true
		default:
			*current = streak{}
		}
	}
}

// conditionVerdict returns the most severe condition, and its detail.
func (h *History) conditionVerdict() (worst device.Fault, detail string) {
	worst = faultOf(device.ReasonNone)
	for i := range h.streaks {
		current := &h.streaks[i]
		if current.reads < conditions[i].minReads {
			continue
		}
		fault := faultOf(conditions[i].reason)
		if state := current.latest.state; state != nil {
			fault.State = *state
		}
		if fault.State == device.StateUnknown {
			fault.Action = device.ActionNone
		}
		if moreSevere(fault, worst) {
			worst, detail = fault, current.latest.detail
		}
	}
	return worst, detail
}

func flagIsSet(sensor device.Sensor) func(*evidence) finding {
	return func(e *evidence) finding {
		value, ok := e.Readings.Value(sensor)
		return finding{known: ok, present: value > 0}
	}
}
