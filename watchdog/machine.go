package watchdog

import (
	"errors"
	"time"
)

// shortPollWait is how long a fault waits for one last poll that is not its evidence. It is short, so that a slow
// status callback cannot delay the fault.
const shortPollWait = 50 * time.Millisecond

// machine is the state machine of one target. It has no clock, lock or goroutine: the caller passes in what
// happened and when, and step returns what to do next.
type machine struct {
	policy     Policy
	canRestart bool
	observed   observations
	polls      pollSchedule
	breaker    breaker

	episode     *episode
	attempts    int
	recoveredAt instant
	permanent   bool
	finished    bool

	faults, restarts uint64
	// restoredFaults counts the faults from before this process started.
	restoredFaults uint64
	// events holds new events until the caller takes them.
	events []Event
}

// actions is what the caller must do after a step.
type actions struct {
	poll    bool
	restart *Attempt
	wakeAt  instant
}

func newMachine(now instant, policy Policy, canPoll, canRestart bool) *machine {
	m := &machine{
		policy:     policy,
		canRestart: canRestart,
		polls:      pollSchedule{enabled: canPoll, nextAt: now, lastAnsweredStart: -1},
		breaker:    breaker{policy: policy.Breaker},
	}
	m.observed = observations{policy: &m.policy, clocksUpdatedAt: now, lastProgressAt: now}
	m.observed.beginInstance(now)
	return m
}

// step makes every decision that is due.
func (m *machine) step(now instant) actions {
	if now >= m.polls.timeoutAt(m.policy.pollTimeout()) {
		m.polls.timedOut = true
		m.pollTimedOut(now)
	}
	m.emitBreakerChange(now, m.breaker.beginTrial(now))
	m.checkRecovery(now)

	var next actions
	next.restart, next.wakeAt = m.makeDueDecisions(now)
	if m.polls.enabled && !m.polls.inProgress && !m.restarting() {
		if now >= m.polls.nextAt {
			next.poll = true
			m.polls.begin(now, m.policy.PollInterval)
		}
		next.wakeAt = min(next.wakeAt, m.polls.nextAt)
	}
	next.wakeAt = min(next.wakeAt, m.breaker.trialAt(), m.polls.timeoutAt(m.policy.pollTimeout()))
	return next
}

// makeDueDecisions returns the restart to begin, if any, and the time at which to run again.
func (m *machine) makeDueDecisions(now instant) (restart *Attempt, wakeAt instant) {
	for {
		due, pollWait := m.nextDecision()
		if due > now {
			return restart, due
		}
		if pollWait > 0 {
			if confirmedAt := m.polls.confirmedAt(due, pollWait); confirmedAt > now {
				m.pollNow(now)
				return restart, min(confirmedAt, now+pollWait)
			}
		}
		restart = m.decide(now)
	}
}

func (m *machine) restarting() bool { return m.episode != nil && m.episode.phase == phaseRestarting }

func (m *machine) attemptsExhausted() bool {
	return m.policy.MaxAttempts > 0 && m.attempts >= m.policy.MaxAttempts
}

// checkRecovery ends the episode, resets the attempt count and closes the breaker, when the target is healthy
// enough for each.
func (m *machine) checkRecovery(now instant) {
	if m.permanent || m.restarting() {
		return
	}
	obs := &m.observed
	finished := obs.liveness == Finished && obs.reportedFault == nil
	if finished && !m.finished && (obs.seenRunning || obs.detail != "" || m.episode != nil) {
		m.emit(now, Event{Kind: EventFinished, Detail: obs.detail})
		m.episode = nil
	}
	m.finished = finished

	if e := m.episode; e != nil {
		if !obs.recoveredFrom(e.fault.Kind) {
			return
		}
		m.emit(now, Event{Kind: EventRecovery, Attempts: e.attempts})
		m.emitBreakerChange(now, m.breaker.passTrial(now))
		m.episode = nil
		m.recoveredAt = now
		obs.reportedFault = nil
	}
	if m.attempts > 0 && obs.healthySince(now, m.recoveredAt+m.policy.ForgetAfter) {
		m.attempts = 0
	}
	if m.breaker.State == BreakerHalfOpen && obs.healthySince(now, m.breaker.changedAt) {
		m.emitBreakerChange(now, m.breaker.passTrial(now))
	}
}

// nextDecision returns when decide must next be called, and how long to wait for a new poll first. A pollWait of
// zero means that no poll is needed.
func (m *machine) nextDecision() (due instant, pollWait time.Duration) {
	obs := &m.observed
	e := m.episode
	kind, faultAt := obs.nextFault()
	certain := obs.reportedFault != nil || (kind == FaultCrash && faultAt != never && obs.seenRunning)
	switch {
	case e == nil && certain:
		return faultAt, 0
	case e == nil:
		return faultAt, m.finalPollWait(kind)
	case e.phase == phaseVerifying && certain:
		return faultAt, 0
	case e.phase == phaseRestarting || obs.stoppedOrUnreadable():
		return never, 0
	case e.phase == phaseVerifying && obs.liveness == Running && obs.partlyUnknown() && faultAt == never:
		return never, 0
	case e.phase == phaseVerifying:
		return m.recoveryDeadline(faultAt), m.finalPollWait(kind)
	case !m.canRestart || m.permanent || m.breaker.State == BreakerOpen:
		return never, 0
	}
	due = max(e.dueAt, faultAt, m.breaker.changedAt)
	if kind == FaultHeartbeatFailure {
		// The target may still be working although it sends no heartbeats.
		due = max(due, obs.lastProgressAt+obs.maxProgressGap())
	}
	if obs.leftoversMadeProgress() {
		due = max(due, obs.lastProgressAt+m.policy.StallTimeout)
	}
	return due, m.policy.pollTimeout()
}

// finalPollWait returns how long a fault waits for one last poll.
func (m *machine) finalPollWait(kind FaultKind) time.Duration {
	if m.policy.AwaitStatus || (kind == FaultStall && m.observed.progressIsPolled) {
		return m.policy.pollTimeout()
	}
	return shortPollWait
}

// recoveryDeadline returns the time at which a restart without a recovery counts as failed. An instance that
// started late, or whose timeouts were paused, still gets its full time.
func (m *machine) recoveryDeadline(faultAt instant) instant {
	if faultAt == never {
		return m.episode.dueAt
	}
	return max(m.episode.dueAt, faultAt)
}

func (m *machine) pollNow(now instant) { m.polls.nextAt = min(m.polls.nextAt, now) }

// started records the caller's report that the target runs. The result of a running poll is then out of date.
func (m *machine) started(now instant) {
	if m.observed.liveness >= Exited {
		m.observed.observe(now, &Status{Silent: true, Work: WorkAsSet})
	}
	m.polls.discardResult = true
	m.pollNow(now)
}

// fail records a fault that was reported between two polls. Progress made before the fault but not polled yet must
// not count as a recovery, so a new poll sets a new baseline.
func (m *machine) fail(now instant, fault Fault) {
	m.observed.recordFault(now, fault)
	if m.observed.progressIsPolled {
		m.observed.hasTotal = false
		m.pollNow(now)
	}
}

// pollFinished records the result of the status callback.
func (m *machine) pollFinished(now instant, status *Status, err error) {
	usable := m.polls.end()
	if !usable {
		return
	}
	if m.observed.unreadable {
		// No decision was due when this poll began, so its answer may have come from a cache.
		m.polls.lastAnsweredStart = -1
	}
	m.observed.setHeartbeatUnknown(now, status.HeartbeatUnknown)
	switch {
	case errors.Is(err, errPollTimeout):
		m.pollTimedOut(now)
	case err != nil:
		m.observed.markUnreadable(now)
	default:
		if m.episode == nil && m.observed.replacedBy(status) && !m.observed.isRestartedInstance() {
			m.beginEpisode(now, Fault{Kind: FaultCrash, Detail: "it was replaced by a new instance", Device: status.Device})
		}
		m.observed.observe(now, status)
		if obs := &m.observed; obs.progressIsPolled && obs.reportedFault != nil && m.polls.startedAt < obs.reportedAt {
			// This total may have been read before the fault.
			obs.hasTotal = false
		}
		if status.Fault != nil && m.observed.reportedFault == nil {
			m.observed.recordFault(now, *status.Fault)
		}
		if m.episode == nil {
			m.observed.restartedInstance = ""
		}
	}
}

var errPollTimeout = errors.New("the status callback did not answer in time")

// pollTimedOut pauses the stall timeout if progress comes from the status callback. The heartbeat timeout keeps
// running, unless the policy awaits the callback.
func (m *machine) pollTimedOut(now instant) {
	if m.policy.AwaitStatus {
		m.observed.markUnreadable(now)
	} else if m.observed.progressIsPolled {
		m.observed.setWork(now, WorkUnknown)
	}
}

// timerWasLate suspends the timeouts for as long as the watchdog was not running, so that the target has time to
// report.
func (m *machine) timerWasLate(now instant, delay time.Duration) {
	allowance := min(delay, max(m.policy.StallTimeout, m.policy.HeartbeatTimeout))
	m.observed.quietUntil = max(m.observed.quietUntil, now+allowance)
}

func (m *machine) trip(now instant, reason string) {
	m.emitBreakerChange(now, m.breaker.trip(now, reason))
}

func (m *machine) reset(now instant) {
	m.attempts = 0
	m.permanent = false
	if m.episode != nil && m.episode.phase == phaseWaiting {
		m.episode.dueAt = now
	}
	m.emitBreakerChange(now, m.breaker.reset(now))
}

func (m *machine) emitBreakerChange(now instant, changed bool) {
	if changed {
		m.emit(now, Event{Kind: EventBreaker, Detail: m.breaker.Reason})
	}
}

func (m *machine) emit(now instant, event Event) {
	if e := m.episode; e != nil {
		event.Incident = e.id
		event.Fault = e.fault
		event.Downtime = now - e.beganAt
		event.Command = e.command
	}
	if m.canRestart {
		event.MaxAttempts = m.policy.MaxAttempts
	}
	event.TotalFaults = m.restoredFaults + m.faults
	event.Breaker = m.breaker.State
	m.events = append(m.events, event)
}

func (m *machine) state(now instant) State {
	obs := &m.observed
	switch {
	case m.permanent:
		return StateFailed
	case m.episode != nil && m.episode.phase == phaseWaiting:
		return StateFaulted
	case m.episode != nil:
		return StateRestarting
	case m.finished:
		return StateFinished
	case obs.stoppedOrUnreadable() || obs.partlyUnknown() || obs.livenessUnknown:
		return StateUnknown
	case obs.liveness == Exited:
		return StateStarting
	case obs.work == WorkNone:
		return StateIdle
	case now < obs.graceUntil && !obs.recoveredFrom(FaultCrash):
		return StateStarting
	default:
		return StateActive
	}
}
