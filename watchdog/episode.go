package watchdog

import (
	"crypto/rand"
	"errors"
)

// episode is the time from a fault to its recovery.
type episode struct {
	id       string
	fault    Fault
	beganAt  instant
	attempts int
	// lastFailure explains why the last attempt failed, and postponedReason why the next attempt is postponed.
	lastFailure, postponedReason string
	command                      *Command
	// faultBeingFixed is the reported fault that the running restart is meant to fix.
	faultBeingFixed *Fault

	phase phase
	// dueAt is the earliest time for the next attempt in phaseWaiting, and the deadline for recovery in
	// phaseVerifying.
	dueAt instant
}

type phase uint8

const (
	// phaseWaiting is before a restart, phaseRestarting is while the callback runs, and
	// phaseVerifying is after it, until the target recovers or the attempt fails.
	phaseWaiting phase = iota
	phaseRestarting
	phaseVerifying
)

// decide makes the decision that is due. It returns an attempt if the target must be restarted.
func (m *machine) decide(now instant) *Attempt {
	e := m.episode
	obs := &m.observed
	if e == nil {
		m.beginEpisode(now, obs.describeFault(now))
		return nil
	}
	if _, at := obs.nextFault(); at > now {
		// No timeout has expired, but the target has not recovered either. Without an active fault, it would look healthy.
		obs.recordFault(now, e.fault)
	}
	e.fault = obs.describeFault(now)
	switch {
	case e.phase == phaseVerifying:
		m.failAttempt(now, "the target did not recover: "+e.fault.Detail)
	case m.attemptsExhausted():
		m.permanent = true
		m.emit(now, Event{Kind: EventPermanentFailure, Attempts: m.attempts, Detail: e.lastFailure})
	default:
		e.phase = phaseRestarting
		e.faultBeingFixed = obs.reportedFault
		m.polls.discardResult = true
		obs.bindSettingsToInstance()
		return &Attempt{Fault: e.fault, Number: m.attempts + 1}
	}
	return nil
}

func (m *machine) beginEpisode(now instant, fault Fault) {
	m.faults++
	m.episode = &episode{id: rand.Text(), fault: fault, beganAt: now}
	m.observed.clearRecoveryEvidence()
	m.scheduleAttempt(now)
	opened := m.breaker.countFault(now)
	nextAttempt := 0
	if m.canRestart && !m.attemptsExhausted() && !m.breaker.Tripped {
		nextAttempt = m.attempts + 1
	}
	m.emit(now, Event{Kind: EventFault, Attempts: nextAttempt})
	m.emitBreakerChange(now, opened)
}

func (m *machine) scheduleAttempt(now instant) {
	m.episode.phase = phaseWaiting
	m.episode.dueAt = now
	if !m.attemptsExhausted() {
		m.episode.dueAt += m.policy.delayAfter(m.attempts)
	}
}

func (m *machine) failAttempt(now instant, reason string) {
	m.episode.lastFailure = reason
	m.scheduleAttempt(now)
	if !m.attemptsExhausted() {
		m.emitBreakerChange(now, m.breaker.failTrial(now))
	}
}

// restartFinished records the result of the restart callback.
func (m *machine) restartFinished(now instant, attempt *Attempt, err error) {
	e := m.episode
	obs := &m.observed
	m.pollNow(now)
	if errors.Is(err, ErrPostponed) {
		e.phase = phaseWaiting
		e.dueAt = now + m.policy.PollInterval
		// The callback may have stopped the target, and what the target reported meanwhile is no recovery.
		obs.clearRecoveryEvidence()
		if e.postponedReason != err.Error() {
			e.postponedReason = err.Error()
			m.emit(now, Event{Kind: EventPostponed, Detail: e.postponedReason})
		}
		return
	}
	m.attempts++
	m.restarts++
	e.attempts++
	e.command = attempt.Command
	e.postponedReason = ""
	if err != nil {
		m.emit(now, Event{Kind: EventRestart, Attempts: attempt.Number, Detail: err.Error()})
		obs.clearRecoveryEvidence()
		// The next poll sets a new baseline, so that what the target printed while it was being stopped is no recovery.
		obs.hasTotal = obs.hasTotal && !obs.progressIsPolled
		m.failAttempt(now, err.Error())
		return
	}
	if e.command != nil {
		m.emit(now, Event{Kind: EventRestart, Attempts: attempt.Number})
	}
	reportedFault := obs.reportedFault
	obs.beginInstance(now)
	obs.restartedInstance = obs.instance
	if obs.liveness == Finished {
		// Finished describes the run that failed. Only a poll can show that the new run has finished.
		obs.liveness = Exited
	}
	if reportedFault != e.faultBeingFixed {
		// This fault was reported during the restart, so it belongs to the new instance.
		obs.reportedFault = reportedFault
	}
	m.awaitRecovery(now)
}

func (m *machine) awaitRecovery(now instant) {
	timeout := max(m.policy.StallTimeout, m.policy.HeartbeatTimeout, 2*m.policy.PollInterval)
	m.episode.phase = phaseVerifying
	m.episode.dueAt = now + m.policy.StartupGrace + timeout
}

// restartedByOther records a restart that the restart callback did not make. It uses none of the policy's attempts.
func (m *machine) restartedByOther(now instant) {
	m.restarts++
	e := m.episode
	if e == nil {
		return
	}
	e.attempts++
	m.emit(now, Event{Kind: EventRestart, Attempts: e.attempts})
	if m.restarting() || m.permanent {
		return
	}
	// The running total continues, so it needs no new baseline.
	hasTotal := m.observed.hasTotal
	m.observed.beginInstance(now)
	m.observed.hasTotal = hasTotal
	m.awaitRecovery(now)
}
