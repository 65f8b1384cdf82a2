package watchdog

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// instant is monotonic time since the watchdog was created. Deadlines are therefore not affected by changes of the
// wall clock or, on Linux, by suspending the host.
type instant = time.Duration

const never instant = math.MaxInt64

// observations holds what has been observed about one target, and computes its deadlines. The machine decides what
// to do about them.
type observations struct {
	policy *Policy

	liveness Liveness
	detail   string
	device   string
	exitedAt instant
	instance string
	// restartedInstance is the instance that the last restart replaces. Its exit is expected.
	restartedInstance string
	// hasLeftovers is true while processes that an exited instance left behind still exist.
	hasLeftovers bool
	// seenRunning is false until the current instance has been seen running.
	seenRunning bool
	unreadable  bool
	work        Work
	// These are the last poll's [Status.HeartbeatUnknown] and [Status.LivenessUnknown].
	heartbeatUnknown, livenessUnknown bool

	// reportedFault stays set until the target recovers or is replaced.
	reportedFault *Fault
	reportedAt    instant

	// The stall and heartbeat timeouts are measured from these times. To pause a timeout, updateClocks moves its start
	// forward.
	stallClockStart, heartbeatClockStart instant
	clocksUpdatedAt                      instant
	graceUntil, quietUntil               instant

	// idle is true if the target has called SetPending(false).
	idle bool
	// These are true if SetPending or QuietFor was called since an instance was last seen running, or seen to end. A
	// new instance can make those calls before a poll finds it, so beginInstance keeps such settings.
	pendingSetByNext, quietSetByNext bool

	// Evidence of recovery since the last call of clearRecoveryEvidence.
	madeProgress, gotHeartbeat, isNewInstance bool

	total    uint64
	hasTotal bool
	// progressIsPolled is true if progress comes from the status callback.
	progressIsPolled bool
	progress         uint64
	lastProgressAt   instant
	longestGap       time.Duration
}

// stoppedOrUnreadable reports whether all timeouts are paused.
func (o *observations) stoppedOrUnreadable() bool { return o.unreadable || o.liveness == Stopped }

// partlyUnknown reports whether a timeout is paused because its evidence cannot be read.
func (o *observations) partlyUnknown() bool { return o.work == WorkUnknown || o.heartbeatUnknown }

// progressMayBeLost reports whether progress comes with heartbeats that cannot be received.
func (o *observations) progressMayBeLost() bool { return o.heartbeatUnknown && !o.progressIsPolled }

// updateClocks moves the start of each paused timeout forward. Call it before any change to the observations.
func (o *observations) updateClocks(now instant) {
	elapsed := now - o.clocksUpdatedAt
	switch {
	case o.stoppedOrUnreadable():
		if o.graceUntil > o.clocksUpdatedAt {
			o.graceUntil += elapsed
		}
		o.heartbeatClockStart += elapsed
		o.stallClockStart += elapsed
	case o.work == WorkUnknown:
		o.stallClockStart += elapsed
	case o.work == WorkNone:
		o.stallClockStart = now
	}
	if o.heartbeatUnknown {
		o.heartbeatClockStart = now
	}
	if o.progressMayBeLost() {
		o.stallClockStart = now
	}
	o.clocksUpdatedAt = now
}

// clearRecoveryEvidence discards earlier progress and heartbeats, so that only later ones prove a recovery.
func (o *observations) clearRecoveryEvidence() {
	o.madeProgress = false
	o.gotHeartbeat = false
	o.isNewInstance = false
}

// beginInstance restarts the timeouts and the startup grace for a new instance.
func (o *observations) beginInstance(now instant) {
	o.updateClocks(now)
	o.clearRecoveryEvidence()
	o.isNewInstance = true
	o.seenRunning = false
	o.hasTotal = false
	o.reportedFault = nil
	o.stallClockStart = now
	o.heartbeatClockStart = now
	o.graceUntil = now + o.policy.StartupGrace
	o.setIdle(now, o.idle && o.pendingSetByNext)
	if !o.quietSetByNext {
		o.quietUntil = 0
	}
}

// bindSettingsToInstance assigns earlier SetPending and QuietFor calls to the current instance, so that they end
// with it.
func (o *observations) bindSettingsToInstance() {
	o.pendingSetByNext = false
	o.quietSetByNext = false
}

func (o *observations) setPending(now instant, pending bool) {
	o.setIdle(now, !pending)
	o.pendingSetByNext = true
}

func (o *observations) setQuietUntil(until instant) {
	o.quietUntil = until
	o.quietSetByNext = true
}

func (o *observations) setIdle(now instant, idle bool) {
	o.updateClocks(now)
	o.idle = idle
	o.work = WorkPending
	if idle {
		o.work = WorkNone
	}
}

func (o *observations) recordHeartbeat(now instant) {
	o.updateClocks(now)
	o.gotHeartbeat = true
	o.heartbeatClockStart = now
}

func (o *observations) recordProgress(now instant, items uint64) {
	o.updateClocks(now)
	if o.progress > 0 {
		o.longestGap = max(o.longestGap, now-o.stallClockStart)
	}
	// Metrics are signed, so the count stops at their maximum.
	o.progress += min(items, math.MaxInt64-o.progress)
	o.madeProgress = true
	o.lastProgressAt = now
	o.stallClockStart = now
}

// recordTotal records a running total. The first total only sets the baseline.
func (o *observations) recordTotal(now instant, total uint64) {
	switch {
	case !o.hasTotal || total == o.total:
	case total > o.total:
		o.recordProgress(now, total-o.total)
	default:
		// The counter started again from zero.
		o.recordProgress(now, total)
	}
	o.total = total
	o.hasTotal = true
}

func (o *observations) setWork(now instant, work Work) {
	o.updateClocks(now)
	o.work = work
}

func (o *observations) setHeartbeatUnknown(now instant, unknown bool) {
	o.updateClocks(now)
	o.heartbeatUnknown = unknown
}

func (o *observations) recordFault(now instant, fault Fault) {
	o.clearRecoveryEvidence()
	o.reportedFault = &fault
	o.reportedAt = now
}

func (o *observations) markUnreadable(now instant) {
	o.updateClocks(now)
	o.unreadable = true
}

// replacedBy reports whether a poll shows a different instance although no exit was seen.
func (o *observations) replacedBy(status *Status) bool {
	return o.liveness < Exited && status.Liveness < Exited &&
		o.instance != "" && status.Instance != "" && status.Instance != o.instance
}

// isRestartedInstance reports whether the last instance seen is the old one that a restart is replacing.
func (o *observations) isRestartedInstance() bool {
	return o.restartedInstance != "" && o.instance == o.restartedInstance
}

// observe records the result of a poll.
func (o *observations) observe(now instant, status *Status) {
	o.updateClocks(now)
	o.device = cmp.Or(status.Device, o.device)
	o.livenessUnknown = status.LivenessUnknown
	if status.Liveness >= Exited {
		o.observeEnded(now, status)
	} else {
		o.observeAlive(now, status)
	}
}

func (o *observations) observeEnded(now instant, status *Status) {
	if o.liveness < Exited {
		o.bindSettingsToInstance()
		// Progress from before the exit must not count as progress of leftover processes.
		o.hasTotal = o.hasTotal && !o.progressIsPolled
	}
	if o.liveness != status.Liveness {
		o.exitedAt = now
	}
	o.liveness = status.Liveness
	o.detail = status.Detail
	o.unreadable = false
	o.seenRunning = o.seenRunning && !o.isRestartedInstance()
	o.hasLeftovers = status.Remains
	if o.hasLeftovers && status.HasProgress {
		o.recordTotal(now, status.Progress)
	}
	if status.Liveness == Finished && status.Succeeded {
		o.reportedFault = nil
	}
}

func (o *observations) observeAlive(now instant, status *Status) {
	if o.liveness >= Exited || o.replacedBy(status) || status.Successor {
		o.beginInstance(now)
	}
	if status.Successor {
		o.restartedInstance = ""
	}
	o.bindSettingsToInstance()
	o.liveness = status.Liveness
	o.unreadable = false
	o.seenRunning = o.seenRunning || !status.LivenessUnknown
	o.instance = cmp.Or(status.Instance, o.instance)
	if status.Work != WorkAsSet {
		o.work = status.Work
	}
	if status.HasProgress {
		o.progressIsPolled = true
		o.recordTotal(now, status.Progress)
	}
	if !status.Silent && status.Liveness == Running {
		o.recordHeartbeat(now)
	}
}

// nextFault returns the kind and time of the next fault, assuming that nothing changes.
func (o *observations) nextFault() (FaultKind, instant) {
	switch {
	case o.reportedFault != nil:
		return o.reportedFault.Kind, o.reportedAt
	case o.stoppedOrUnreadable() || o.liveness == Finished:
		return FaultCrash, never
	case o.liveness == Exited && o.seenRunning:
		return FaultCrash, o.exitedAt
	case o.liveness == Exited:
		return FaultCrash, max(o.exitedAt, o.graceUntil)
	}
	heartbeatDeadline := never
	if !o.heartbeatUnknown {
		heartbeatDeadline = o.deadline(o.heartbeatClockStart, o.policy.HeartbeatTimeout)
	}
	stallDeadline := never
	if o.work == WorkPending && !o.progressMayBeLost() {
		stallDeadline = o.deadline(o.stallClockStart, o.policy.StallTimeout)
	}
	if heartbeatDeadline <= stallDeadline {
		return FaultHeartbeatFailure, heartbeatDeadline
	}
	return FaultStall, stallDeadline
}

func (o *observations) deadline(from instant, timeout time.Duration) instant {
	if timeout == 0 {
		return never
	}
	return max(from+timeout, o.graceUntil, o.quietUntil)
}

// leftoversMadeProgress reports whether leftover processes have made progress since the instance exited.
func (o *observations) leftoversMadeProgress() bool {
	return o.liveness == Exited && o.hasLeftovers && o.lastProgressAt > o.exitedAt
}

// maxProgressGap returns how long a working target that sends no heartbeats may go without progress. Progress that
// the target sends itself is also a heartbeat, so only polled progress can continue after heartbeats stop.
func (o *observations) maxProgressGap() time.Duration {
	if o.progressIsPolled && o.work == WorkPending {
		return max(o.policy.HeartbeatTimeout, o.policy.StallTimeout)
	}
	return o.policy.HeartbeatTimeout
}

// describeFault returns the fault that is now due.
func (o *observations) describeFault(now instant) Fault {
	kind, _ := o.nextFault()
	fault := Fault{Kind: kind}
	switch {
	case o.reportedFault != nil:
		fault = *o.reportedFault
	case fault.Kind == FaultStall:
		fault.Detail = fmt.Sprint("no progress for ", (now - o.stallClockStart).Round(10*time.Millisecond))
	case fault.Kind == FaultHeartbeatFailure:
		fault.Detail = fmt.Sprint("no heartbeat for ", (now - o.heartbeatClockStart).Round(10*time.Millisecond))
	default:
		fault.Detail = cmp.Or(o.detail, "it is not running")
	}
	fault.Device = cmp.Or(fault.Device, o.device)
	return fault
}

// recoveredFrom reports whether the target has run and made progress since clearRecoveryEvidence was called. It
// requires only the evidence that the policy monitors.
func (o *observations) recoveredFrom(kind FaultKind) bool {
	if o.liveness != Running || o.unreadable || (o.policy.HeartbeatTimeout > 0 && !o.gotHeartbeat) {
		return false
	}
	if o.madeProgress {
		return true
	}
	// A hung server looks idle after its clients give up, so being idle ends a stall only for a new instance.
	progressNotRequired := o.policy.StallTimeout == 0 || (o.work == WorkNone && (kind != FaultStall || o.isNewInstance))
	return progressNotRequired && (o.gotHeartbeat || (o.isNewInstance && o.seenRunning && !o.isRestartedInstance()))
}

// healthySince reports whether the target has shown that it works, at or after the given time.
func (o *observations) healthySince(now, since instant) bool {
	if _, at := o.nextFault(); now < since || at <= now || o.liveness != Running || o.unreadable {
		return false
	}
	if o.policy.StallTimeout > 0 && o.work != WorkNone {
		return o.lastProgressAt >= since
	}
	return o.policy.HeartbeatTimeout == 0 || (o.heartbeatClockStart >= since && !o.heartbeatUnknown)
}
