package health

import (
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass"
)

const (
	// window is how long errors are counted together, in slices of tallySpan.
	window    = 10 * time.Minute
	tallySpan = 5 * time.Second

	manyCorrected = 100
	// Over these many uncorrected errors in the window, a device is degraded and has failed.
	degradedAbove, failedAbove = 5, 10
)

type tally struct {
	began                               time.Time
	corrected, uncorrected, application int
}

// Occurrence is an error, some number of times.
type Occurrence struct {
	device.Error
	Count int
	// Fatal and Injected are what the kernel log says of it. An injected error is a test.
	Fatal, Injected bool
}

// Findings is what reads have shown besides the snapshots.
type Findings struct {
	Errors    []Occurrence
	Anomalies []device.Anomaly
}

// TakeFindings returns those since it was last called.
func (h *History) TakeFindings() Findings {
	found := h.found
	h.found = Findings{}
	return found
}

// Record fills in an error's class, and adds it to its device's history, if there is one.
func (a *Assessor) Record(o *Occurrence, history *History) {
	class := a.classes.Lookup(o.Code, o.Fatal)
	o.Class, o.Meaning, o.State, o.Action = class.Name, class.Meaning, class.State, class.Action
	o.Notice = class.Kind == errorclass.KindInformational && class.State == device.StateOK && class.Name != "unknown"
	if o.Injected {
		o.Meaning, o.State, o.Action, o.Notice = o.Meaning+" (injected as a test)", device.StateOK, device.ActionNone, true
	}
	if history == nil || o.Notice {
		return
	}
	history.lastError = o.Error
	latch := Latch{Fault: device.Fault{State: class.State, Reason: device.ReasonDeviceError, Action: class.Action, Code: o.Code, Replayed: o.Replayed}}
	if o.Replayed {
		// The other live evidence, a lost GPU or the driver's recovery action, is a verdict by itself.
		if class.State == device.StateFailed && slices.Contains(memoryErrors, class.Name) && !slices.Contains(history.replays, latch) {
			history.replays = append(history.replays, latch)
		}
		return
	}
	if o.Source != device.SourceCounter {
		history.announced += uint64(o.Count)
	}
	latch.fresh = true
	if class.Clears == errorclass.ClearingQuiet {
		latch.Until = o.Time.Add(window)
	}
	if class.Clears != errorclass.ClearingAtOnce {
		history.latch(latch)
	}
	// amdgpu logs the errors that its counter shows, which would count twice.
	if counted := history.counted[0] != nil; !counted || o.Code != "amd_ras_correctable" {
		history.tally(o, class.Kind)
	}
}

// memoryErrors are the classes that leave a trace in the volatile ECC count.
var memoryErrors = []string{"uncorrectable_memory_error", "remap_failure"}

// confirmReplays latches the errors from before the collector that a live read
// agrees with. The count starts again at a reset, so one that has been mended does not come back.
func (h *History) confirmReplays(readings device.Readings) {
	if uncorrected, _ := readings.Value(device.UncorrectedErrors); uncorrected > 0 {
		for _, latch := range h.replays {
			h.latch(latch)
		}
	}
	h.replays = nil
}

func (h *History) latch(latch Latch) {
	latches := h.memory.Latches
	switch i := slices.IndexFunc(latches, func(l Latch) bool { return l.Fault.Code == latch.Fault.Code && l.Fault.State == latch.Fault.State }); {
	case i < 0:
		h.memory.Latches, h.changed = append(h.memory.Latches, latch), true
	case latches[i] != latch && !latch.Fault.Replayed:
		latches[i], h.changed = latch, true
	}
}

func (h *History) tally(o *Occurrence, kind errorclass.Kind) {
	if kind == errorclass.KindInformational {
		return
	}
	if len(h.recent) == 0 || o.Time.Sub(h.recent[len(h.recent)-1].began) >= tallySpan {
		h.recent = append(h.recent, tally{began: o.Time})
	}
	switch last := &h.recent[len(h.recent)-1]; kind {
	case errorclass.KindCorrected:
		last.corrected += o.Count
	case errorclass.KindUncorrected:
		last.uncorrected += o.Count
	default:
		last.application += o.Count
	}
	if h.recentErrors(o.Time).uncorrected > failedAbove {
		h.latch(Latch{Fault: device.Fault{State: device.StateFailed, Reason: device.ReasonRepeatedErrors, Action: device.ActionResetDevice}})
	}
}

func (h *History) recentErrors(now time.Time) (sum tally) {
	h.recent = slices.DeleteFunc(h.recent, func(t tally) bool { return now.Sub(t.began) >= window })
	for _, t := range h.recent {
		sum.corrected, sum.uncorrected, sum.application = sum.corrected+t.corrected, sum.uncorrected+t.uncorrected, sum.application+t.application
	}
	return sum
}

// errorVerdict is the gravest that the device's errors give. Of equals, a live one goes before a replayed one, and else the first.
func (h *History) errorVerdict(now time.Time) device.Fault {
	fault := faultOf(device.ReasonNone)
	if recent := h.recentErrors(now); recent.uncorrected > degradedAbove {
		fault = faultOf(device.ReasonRepeatedErrors)
	} else if recent.corrected >= manyCorrected {
		fault = faultOf(device.ReasonCorrectedErrors)
	}
	h.memory.Latches = slices.DeleteFunc(h.memory.Latches, func(l Latch) bool { return !l.Until.IsZero() && !now.Before(l.Until) })
	for _, l := range h.memory.Latches {
		if graver(l.Fault, fault) || (fault.Replayed && !l.Fault.Replayed && !graver(fault, l.Fault)) {
			fault = l.Fault
		}
	}
	return fault
}

// risingCounters turns a rise of one of the device's counters into an error. Only a
// rise counts: what is there at the first read may be years old.
// The corrected errors come first.
var risingCounters = [...]struct {
	sensor device.Sensor
	code   string
}{
	{device.CorrectedErrors, "ecc_corrected"},
	{device.UncorrectedErrors, "ecc_uncorrected"},
	{device.RowsRemappedCorrected, "row_remapped"},
	{device.RowsRemappedUncorrected, "row_remapped"},
	{device.PagesRetiredCorrected, "page_retired"},
	{device.PagesRetiredUncorrected, "page_retired"},
	{device.Restarts, "gpu_restart"},
}

func (a *Assessor) noteRises(s *device.Snapshot, history *History) {
	for i, counter := range risingCounters {
		value, ok := s.Readings.Value(counter.sensor)
		if !ok {
			continue
		}
		if before := history.counted[i]; before != nil && value > *before {
			o := Occurrence{Error: device.Error{DeviceID: s.ID, Time: s.Time, Code: counter.code, Source: device.SourceCounter}, Count: int(value - *before)}
			a.Record(&o, history)
			history.found.Errors = append(history.found.Errors, o)
		}
		history.counted[i] = &value
	}
}
