package watchdog

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// instant is monotonic time since the watchdog began, so neither a step of the
// wall clock nor, on Linux, a suspended host moves a deadline.
type instant = time.Duration

const never instant = math.MaxInt64

// vitals is the evidence about one target. It says what the evidence shows, and
// leaves what to do about it to the machine.
type vitals struct {
	policy *Policy

	liveness Liveness
	detail   string
	device   string
	exitedAt instant
	instance string
	// outgoing is the instance that was last restarted, whose exit is expected.
	outgoing string
	// remains is true while something that an exited instance left behind is there.
	remains bool
	// appeared is false until the present instance has been seen running.
	appeared bool
	blind    bool
	work     Work

	// reported stands until the target recovers or is replaced.
	reported   *Fault
	reportedAt instant

	// The timeouts run from these, which move on while they are held.
	stallFrom, silenceFrom instant
	settledAt              instant
	graceUntil, quietUntil instant

	// idle is the target's own word that it has no work.
	idle bool
	// These say what it has announced since the last instance was seen, or seen to
	// end. A new instance can speak before a look finds it.
	freshWork, freshQuiet bool

	// What has happened since forget was last called.
	advanced, answered, renewed bool

	total    uint64
	hasTotal bool
	// polled is true if progress comes from the status callback.
	polled     bool
	progress   uint64
	advancedAt instant
	longestGap time.Duration
}

// unseen reports whether nothing can fairly be held against the target.
func (v *vitals) unseen() bool { return v.blind || v.liveness == Stopped }

// settle moves the held clocks on. It comes before any change to the evidence.
func (v *vitals) settle(now instant) {
	held := now - v.settledAt
	switch {
	case v.unseen():
		if v.graceUntil > v.settledAt {
			v.graceUntil += held
		}
		v.silenceFrom += held
		v.stallFrom += held
	case v.work == WorkUnknown:
		v.stallFrom += held
	case v.work == WorkNone:
		v.stallFrom = now
	}
	v.settledAt = now
}

// forget discards the signs of life so far, so that only later ones prove a recovery.
func (v *vitals) forget() { v.advanced, v.answered, v.renewed = false, false, false }

// renew starts the clocks afresh for a new instance.
func (v *vitals) renew(now instant) {
	v.settle(now)
	v.forget()
	v.renewed, v.appeared, v.hasTotal, v.reported = true, false, false, nil
	v.stallFrom, v.silenceFrom, v.graceUntil = now, now, now+v.policy.StartupGrace
	v.setIdle(now, v.idle && v.freshWork)
	if !v.freshQuiet {
		v.quietUntil = 0
	}
}

// attribute puts what has been announced so far down to the present instance, so that it ends with it.
func (v *vitals) attribute() { v.freshWork, v.freshQuiet = false, false }

func (v *vitals) announceWork(now instant, pending bool) {
	v.setIdle(now, !pending)
	v.freshWork = true
}

func (v *vitals) announceQuiet(until instant) { v.quietUntil, v.freshQuiet = until, true }

func (v *vitals) setIdle(now instant, idle bool) {
	v.settle(now)
	if v.idle, v.work = idle, WorkPending; idle {
		v.work = WorkNone
	}
}

func (v *vitals) answer(now instant) {
	v.settle(now)
	v.answered, v.silenceFrom = true, now
}

func (v *vitals) advance(now instant, items uint64) {
	v.settle(now)
	if v.progress > 0 {
		v.longestGap = max(v.longestGap, now-v.stallFrom)
	}
	v.progress += items
	v.advanced, v.advancedAt, v.stallFrom = true, now, now
}

// advanceTo takes a running total. The first only sets the baseline.
func (v *vitals) advanceTo(now instant, total uint64) {
	switch {
	case !v.hasTotal || total == v.total:
	case total > v.total:
		v.advance(now, total-v.total)
	default:
		v.advance(now, total)
	}
	v.total, v.hasTotal = total, true
}

func (v *vitals) setWork(now instant, work Work) {
	v.settle(now)
	v.work = work
}

func (v *vitals) report(now instant, fault Fault) {
	v.forget()
	v.reported, v.reportedAt = &fault, now
}

func (v *vitals) loseSight(now instant) {
	v.settle(now)
	v.blind = true
}

// replacedBy reports whether a look shows another instance with no exit seen in between.
func (v *vitals) replacedBy(status *Status) bool {
	return v.liveness < Exited && status.Liveness < Exited &&
		v.instance != "" && status.Instance != "" && status.Instance != v.instance
}

// leaving reports whether the instance last seen is one that a restart is replacing.
func (v *vitals) leaving() bool { return v.outgoing != "" && v.instance == v.outgoing }

func (v *vitals) observe(now instant, status *Status) {
	v.settle(now)
	v.device = cmp.Or(status.Device, v.device)
	if status.Liveness >= Exited {
		if v.liveness < Exited {
			v.attribute()
			// Progress from before the exit is not that of what remains.
			v.hasTotal = v.hasTotal && !v.polled
		}
		if v.liveness != status.Liveness {
			v.exitedAt = now
		}
		v.liveness, v.detail, v.blind = status.Liveness, status.Detail, false
		v.appeared = v.appeared && !v.leaving()
		if v.remains = status.Remains; v.remains && status.HasProgress {
			v.advanceTo(now, status.Progress)
		}
		if status.Liveness == Finished && status.Succeeded {
			v.reported = nil
		}
		return
	}
	if v.liveness >= Exited || v.replacedBy(status) || status.Successor {
		v.renew(now)
	}
	if status.Successor {
		v.outgoing = ""
	}
	v.attribute()
	v.liveness, v.blind, v.appeared = status.Liveness, false, true
	v.instance = cmp.Or(status.Instance, v.instance)
	if status.Work != WorkAsSet {
		v.work = status.Work
	}
	if status.HasProgress {
		v.polled = true
		v.advanceTo(now, status.Progress)
	}
	if !status.Silent && status.Liveness == Running {
		v.answer(now)
	}
}

// trouble returns the fault that the target is heading for if nothing changes,
// and when it gets there.
func (v *vitals) trouble() (FaultKind, instant) {
	switch {
	case v.reported != nil:
		return v.reported.Kind, v.reportedAt
	case v.unseen() || v.liveness == Finished:
		return FaultCrash, never
	case v.liveness == Exited && v.appeared:
		return FaultCrash, v.exitedAt
	case v.liveness == Exited:
		return FaultCrash, max(v.exitedAt, v.graceUntil)
	}
	silent, stalled := v.deadline(v.silenceFrom, v.policy.HeartbeatTimeout), never
	if v.work == WorkPending {
		stalled = v.deadline(v.stallFrom, v.policy.StallTimeout)
	}
	if silent <= stalled {
		return FaultHeartbeatFailure, silent
	}
	return FaultStall, stalled
}

func (v *vitals) deadline(from instant, timeout time.Duration) instant {
	if timeout == 0 {
		return never
	}
	return max(from+timeout, v.graceUntil, v.quietUntil)
}

// outlived reports whether what an exited instance left behind has advanced without it.
func (v *vitals) outlived() bool {
	return v.liveness == Exited && v.remains && v.advancedAt > v.exitedAt
}

// longestPause is how long a silent target that works may go without advancing.
// Progress that it sends itself is a heartbeat too, so only polled progress can outlast its voice.
func (v *vitals) longestPause() time.Duration {
	if v.polled && v.work == WorkPending {
		return max(v.policy.HeartbeatTimeout, v.policy.StallTimeout)
	}
	return v.policy.HeartbeatTimeout
}

// fault describes the trouble that has come.
func (v *vitals) fault(now instant) Fault {
	var fault Fault
	switch fault.Kind, _ = v.trouble(); {
	case v.reported != nil:
		fault = *v.reported
	case fault.Kind == FaultStall:
		fault.Detail = fmt.Sprint("no progress for ", (now - v.stallFrom).Round(10*time.Millisecond))
	case fault.Kind == FaultHeartbeatFailure:
		fault.Detail = fmt.Sprint("no heartbeat for ", (now - v.silenceFrom).Round(10*time.Millisecond))
	default:
		fault.Detail = cmp.Or(v.detail, "it is not running")
	}
	fault.Device = cmp.Or(fault.Device, v.device)
	return fault
}

// recoveredFrom reports whether the target has run and advanced since forget was
// called, as far as its policy lets that be known.
func (v *vitals) recoveredFrom(kind FaultKind) bool {
	if v.liveness != Running || v.blind || (v.policy.HeartbeatTimeout > 0 && !v.answered) {
		return false
	}
	if v.advanced {
		return true
	}
	// A hung server whose clients gave up looks idle, so idleness ends a stall
	// only in a new instance.
	excused := v.policy.StallTimeout == 0 || (v.work == WorkNone && (kind != FaultStall || v.renewed))
	return excused && (v.answered || (v.renewed && v.appeared && !v.leaving()))
}

// wellSince reports whether the target has shown that it works, at or after an instant.
func (v *vitals) wellSince(now, since instant) bool {
	if _, at := v.trouble(); now < since || at <= now || v.liveness != Running || v.blind {
		return false
	}
	if v.policy.StallTimeout > 0 && v.work != WorkNone {
		return v.advancedAt >= since
	}
	return v.policy.HeartbeatTimeout == 0 || v.silenceFrom >= since
}
