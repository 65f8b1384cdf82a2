package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// History is what is remembered of one device between reads. Its zero value is ready for use.
type History struct {
	memory PersistentState
	// changed is true once the memory is worth storing again.
	changed bool

	fault   device.Fault
	outage  Outage
	streaks [len(conditions)]int
	links   linkWatch

	failedReads int
	rejected    uint64
	counters    map[counterKey]counter

	lastError device.Error
	// recoveryCause is why the latest fault ended or is about to. It is empty if nothing in particular ended it.
	recoveryCause string
	// announced counts the errors that the driver or the kernel has told of, since countedFrom.
	announced   uint64
	countedFrom time.Time
	recent      []tally
	counted     [len(risingCounters)]*float64
	// replays wait for a live read to agree with them.
	replays []Latch

	norms norms
	found Findings
}

type counterKey struct {
	sensor device.Sensor
	link   int
}

// wholeDevice is the link of a reading that belongs to none.
const wholeDevice = -1

type counter struct {
	value         float64
	since, readAt time.Time
}

// vet drops the implausible readings and gives each cumulative one its start.
func (h *History) vet(readings device.Readings, link int, now, booted time.Time) device.Readings {
	total, hasTotal := readings.Value(device.MemoryTotal)
	hasTotal = hasTotal && device.MemoryTotal.Plausible(total)
	before := len(readings)
	readings = slices.DeleteFunc(readings, func(r device.Reading) bool {
		part := r.Sensor == device.MemoryUsed || r.Sensor == device.MemoryFree
		return !r.Sensor.Plausible(r.Value) || (part && hasTotal && r.Value > total)
	})
	h.rejected += uint64(before - len(readings))

	for i := range readings {
		if readings[i].Sensor.Cumulative() {
			h.count(&readings[i], link, now, booted)
		}
	}
	return readings
}

// count dates a running total. A driver's own began after the host booted, or,
// once it has been seen to fall, after the read before that.
func (h *History) count(reading *device.Reading, link int, now, booted time.Time) {
	key := counterKey{reading.Sensor, link}
	last, seen := h.counters[key]
	switch {
	case !reading.Since.IsZero():
	case !seen:
		reading.Since = booted
	case reading.Value < last.value:
		reading.Since = last.readAt
	default:
		reading.Since = last.since
	}
	if h.counters == nil {
		h.counters = map[counterKey]counter{}
	}
	h.counters[key] = counter{value: reading.Value, since: reading.Since, readAt: now}
}

// answered takes a read that worked.
func (h *History) answered(snapshot *device.Snapshot) {
	h.failedReads = 0
	h.remember(snapshot.Readings)
	for i, condition := range conditions {
		switch holds, known := condition.test(snapshot, &h.memory); {
		case !known:
		case holds:
			h.streaks[i]++
		default:
			h.streaks[i] = 0
		}
	}
}

// unanswered takes a read that did not work.
func (h *History) unanswered(outage device.Reason) {
	if outage != device.ReasonNotRead && outage != device.ReasonPaused && outage != device.ReasonSuspended {
		h.failedReads++
	}
	if verdicts[outage].state == device.StateFailed && h.memory.Offline != outage && (outage != device.ReasonSilent || h.memory.Offline == device.ReasonNone) {
		h.memory.Offline, h.changed = outage, true
	}
}

// verdict is the gravest of all that holds. Losing sight of a device that has
// failed does not mend it, and hides anything less.
func (h *History) verdict(now time.Time) device.Fault {
	found := faultOf(device.ReasonNone)
	for i, condition := range conditions {
		if h.streaks[i] >= condition.reads {
			found = faultOf(condition.reason)
			break
		}
	}
	if byErrors := h.errorVerdict(now); graver(byErrors, found) {
		found = byErrors
	}
	if h.outage.Reason == device.ReasonNone {
		return found
	}
	unseen := faultOf(cmp.Or(h.memory.Offline, h.outage.Reason))
	if found.State == device.StateFailed && graver(found, unseen) {
		return found
	}
	return unseen
}

// Why a device's verdict is ok again.
const (
	causeReset    = "a reset was detected"
	causeCleared  = "an operator cleared its faults"
	causeReadable = "it can be read again"
)

// RecoveryCause returns why the verdict has just become ok.
func (h *History) RecoveryCause() string {
	return cmp.Or(h.recoveryCause, "the fault is no longer present")
}
