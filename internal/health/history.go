package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// History is the state that is kept for one device between reads. Its zero value is ready for use.
type History struct {
	state PersistentState
	// stateChanged is true if state must be stored again.
	stateChanged bool

	fault  device.Fault
	outage Outage
	// streaks has one entry for each condition, from the first successful read.
	streaks []streak
	nvlinks nvlinkTracker
	port    portTracker

	failedReads      int
	rejectedReadings uint64
	counters         map[counterKey]counterState

	lastError device.Error
	lastXid   int
	// recoveryCause is why the latest fault ended, or is about to end. It is empty if there is no specific cause.
	recoveryCause string
	// wasReset is true from a reset or a repair until the next verdict.
	wasReset bool
	// driverErrors counts the errors that the driver or the kernel has reported since driverErrorsSince.
	driverErrors      uint64
	driverErrorsSince time.Time
	recent            []errorCounts
	lastErrorCounters [len(errorCounters)]*float64
	// countersReadAt is the time of lastErrorCounters, and containedAt is the time of the last contained memory error.
	countersReadAt, containedAt time.Time
	// underLoadAt is the time of the previous read if the device was under load then, and otherwise zero.
	underLoadAt        time.Time
	correctedSinceRead bool
	// unconfirmedReplays holds the errors from before the collector started, until the next read confirms or discards them.
	unconfirmedReplays []Latch

	anomalies anomalyDetector
	findings  Findings
}

type counterKey struct {
	sensor device.Sensor
	link   int
}

// wholeDevice is the link number of a reading that does not belong to a link.
const wholeDevice = -1

type counterState struct {
	value         float64
	since, readAt time.Time
	// increase is by how much the counter rose in the interval before readAt. The interval is 0 after the first read.
	increase float64
	interval time.Duration
}

// validateReadings drops the implausible readings and sets the start time of each cumulative reading.
func (h *History) validateReadings(readings device.Readings, link int, now, booted time.Time) device.Readings {
	total, hasTotal := readings.Value(device.MemoryTotal)
	hasTotal = hasTotal && device.MemoryTotal.Plausible(total)
	powerLimit, hasPowerLimit := readings.Value(device.PowerLimit)
	hasPowerLimit = hasPowerLimit && device.PowerLimit.Plausible(powerLimit)
	before := len(readings)
	readings = slices.DeleteFunc(readings, func(r device.Reading) bool {
		partOfMemory := r.Sensor == device.MemoryUsed || r.Sensor == device.MemoryFree
		tooMuchPower := r.Sensor == device.PowerDraw && hasPowerLimit && r.Value > maxPlausiblePower(powerLimit)
		return !r.Sensor.Plausible(r.Value) || (partOfMemory && hasTotal && r.Value > total) || tooMuchPower
	})
	h.rejectedReadings += uint64(before - len(readings))

	for i := range readings {
		if readings[i].Sensor.Cumulative() {
			h.setStartTime(&readings[i], link, now, booted)
		}
	}
	return readings
}

// maxPlausiblePower allows for short peaks, and for small GPUs whose reading includes the processor.
func maxPlausiblePower(limit float64) float64 { return max(2*limit, limit+100) }

// setStartTime sets the start time of a cumulative reading that has none. A driver's counter starts
// when the host boots. If the counter decreases, it has restarted since the previous read.
func (h *History) setStartTime(reading *device.Reading, link int, now, booted time.Time) {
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
		h.counters = map[counterKey]counterState{}
	}
	current := counterState{value: reading.Value, since: reading.Since, readAt: now}
	if seen {
		current.increase = max(0, reading.Value-last.value)
		current.interval = now.Sub(last.readAt)
	}
	h.counters[key] = current
}

func (h *History) recordFailedRead(outage device.Reason) {
	h.underLoadAt = time.Time{}
	if outage != device.ReasonNotRead && outage != device.ReasonPaused && outage != device.ReasonSuspended {
		h.failedReads++
	}
	if verdicts[outage].state == device.StateFailed && h.state.Offline != outage && (outage != device.ReasonSilent || h.state.Offline == device.ReasonNone) {
		h.state.Offline = outage
		h.stateChanged = true
	}
}

// verdict returns the most severe current fault, and a detail for people. While a device
// is unreadable, a failed verdict stays and the outage replaces any milder verdict.
func (h *History) verdict(now time.Time) (fault device.Fault, detail string) {
	fault, detail = h.conditionVerdict()
	if errorFault := h.errorVerdict(now); moreSevere(errorFault, fault) {
		fault, detail = errorFault, h.idleDetail(errorFault.Reason)
	}
	if recordFault := h.recordVerdict(); moreSevere(recordFault, fault) {
		fault, detail = recordFault, ""
	}
	if h.outage.Reason == device.ReasonNone {
		return fault, detail
	}
	outageFault := faultOf(cmp.Or(h.state.Offline, h.outage.Reason))
	if fault.State == device.StateFailed && moreSevere(fault, outageFault) {
		return fault, cmp.Or(h.outage.Detail, detail)
	}
	return outageFault, h.outage.Detail
}

func (h *History) recordVerdict() device.Fault {
	switch {
	case h.state.Record.FailedTest != nil:
		return faultOf(device.ReasonTestFailed)
	case h.state.Record.Recurring:
		return faultOf(device.ReasonRecurring)
	default:
		return faultOf(device.ReasonNone)
	}
}

// followsError lists the reasons that readings show as the result of an error.
var followsError = []device.Reason{
	device.ReasonLost, device.ReasonVanished, device.ReasonResetRequired, device.ReasonRebootRequired, device.ReasonRowRemapFailed,
}

// causeCode returns the code of the error that caused a fault, such as Xid 79 for a GPU that is lost, or "".
func (h *History) causeCode(fault device.Fault, now time.Time) string {
	if fault.Code != "" || !slices.Contains(followsError, fault.Reason) {
		return fault.Code
	}
	if cause := h.errorVerdict(now); cause.State == device.StateFailed {
		return cause.Code
	}
	return ""
}

// Why a device's verdict is ok again.
const (
	causeReset      = "a reset was detected"
	causeCleared    = "an operator cleared its faults"
	causeReadable   = "it can be read again"
	causeTestPassed = "it passed a test"
)

// RecoveryCause returns why the verdict has just become ok.
func (h *History) RecoveryCause() string {
	return cmp.Or(h.recoveryCause, "the fault is no longer present")
}
