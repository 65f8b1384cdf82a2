package health

import (
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// History is what is remembered of one device between reads. Its zero value is ready for use.
type History struct {
	// LastError is for the caller to set.
	LastError device.Error

	fault device.Fault
	// offline is a failure that no later outage can lessen: only an answer ends it.
	offline     device.Reason
	streaks     [len(conditions)]int
	failedReads int
	rejected    uint64
	counters    map[counterKey]counter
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

// answered returns the gravest condition that holds, after a read that worked.
func (h *History) answered(snapshot *device.Snapshot) device.Reason {
	h.offline, h.failedReads = device.ReasonNone, 0
	for i, condition := range conditions {
		switch holds, known := condition.test(snapshot); {
		case !known:
		case holds:
			h.streaks[i]++
		default:
			h.streaks[i] = 0
		}
	}
	return h.gravestCondition()
}

func (h *History) gravestCondition() device.Reason {
	for i, condition := range conditions {
		if h.streaks[i] >= condition.reads {
			return condition.reason
		}
	}
	return device.ReasonNone
}

// unanswered returns the reason to give after a read that did not work. Losing
// sight of a device that has failed does not mend it.
func (h *History) unanswered(outage device.Reason) device.Reason {
	if outage != device.ReasonNotRead && outage != device.ReasonPaused {
		h.failedReads++
	}
	failed := func(reason device.Reason) bool { return verdicts[reason].state == device.StateFailed }
	if failed(outage) && (outage != device.ReasonSilent || h.offline == device.ReasonNone) {
		h.offline = outage
	}
	// Silence says less than anything that the device said before it.
	if condition := h.gravestCondition(); failed(condition) && (h.offline == device.ReasonNone || h.offline == device.ReasonSilent) {
		return condition
	}
	if h.offline != device.ReasonNone {
		return h.offline
	}
	return outage
}
