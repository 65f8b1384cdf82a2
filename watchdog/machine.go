package watchdog

import (
	"crypto/rand"
	"errors"
	"time"
)

// faultPatience is how long a deadline waits for a last look. It is short, so
// that a slow status callback cannot make a fault late.
const faultPatience = 50 * time.Millisecond

// machine makes every decision about one target. It has no clock, lock or
// goroutine: it is told what happened and when, and step says what to do next.
type machine struct {
	policy     Policy
	canRestart bool
	vitals     vitals
	looks      looks
	breaker    breaker

	episode     *episode
	attempts    int
	recoveredAt instant
	permanent   bool
	finished    bool

	faults, restarts uint64
	// earlierFaults are those that the target's memory told of.
	earlierFaults uint64
	// events collects what has happened, for the caller to take.
	events []Event
}

// episode lasts from a fault to its recovery.
type episode struct {
	id       string
	fault    Fault
	beganAt  instant
	attempts int
	// failure says how the last attempt failed, and postponed why the next waits.
	failure, postponed string
	command            *Command
	// mending is the reported fault that the restart under way is to mend.
	mending *Fault

	phase phase
	// dueAt is when the next attempt may begin, or the last must have worked.
	dueAt instant
}

type phase uint8

const (
	waiting phase = iota
	restarting
	verifying
)

// orders is what the machine wants of its caller.
type orders struct {
	look    bool
	restart *Attempt
	wakeAt  instant
}

func newMachine(now instant, policy Policy, canLook, canRestart bool) *machine {
	m := &machine{
		policy:     policy,
		canRestart: canRestart,
		looks:      looks{possible: canLook, nextAt: now, answeredFor: -1},
		breaker:    breaker{policy: policy.Breaker},
	}
	m.vitals = vitals{policy: &m.policy, settledAt: now, advancedAt: now}
	m.vitals.renew(now)
	return m
}

// step takes every decision that is due.
func (m *machine) step(now instant) orders {
	if now >= m.looks.overdueAt(m.policy.lookTimeout()) {
		m.looks.overdue = true
		m.unanswered(now)
	}
	m.announceBreaker(now, m.breaker.beginTrial(now))
	m.acknowledgeHealth(now)

	var o orders
	for {
		due, patience := m.nextDecision()
		o.wakeAt = due
		if due > now {
			break
		}
		if patience > 0 {
			if o.wakeAt = m.looks.confirmedAt(due, patience); o.wakeAt > now {
				m.lookNow(now)
				o.wakeAt = min(o.wakeAt, now+patience)
				break
			}
		}
		o.restart = m.decide(now)
	}

	if m.looks.possible && !m.looks.busy && !m.restarting() {
		if o.look = now >= m.looks.nextAt; o.look {
			m.looks.begin(now, m.policy.PollInterval)
		}
		o.wakeAt = min(o.wakeAt, m.looks.nextAt)
	}
	o.wakeAt = min(o.wakeAt, m.breaker.trialAt(), m.looks.overdueAt(m.policy.lookTimeout()))
	return o
}

func (m *machine) restarting() bool { return m.episode != nil && m.episode.phase == restarting }

func (m *machine) spent() bool { return m.policy.MaxAttempts > 0 && m.attempts >= m.policy.MaxAttempts }

// acknowledgeHealth ends what a target that works again has outlived.
func (m *machine) acknowledgeHealth(now instant) {
	if m.permanent || m.restarting() {
		return
	}
	v := &m.vitals
	finished := v.liveness == Finished && v.reported == nil
	if finished && !m.finished && (v.appeared || v.detail != "" || m.episode != nil) {
		m.announce(now, Event{Kind: EventFinished, Detail: v.detail})
		m.episode = nil
	}
	m.finished = finished

	if e := m.episode; e != nil {
		if !v.recoveredFrom(e.fault.Kind) {
			return
		}
		m.announce(now, Event{Kind: EventRecovery, Attempts: e.attempts})
		m.announceBreaker(now, m.breaker.passTrial(now))
		m.episode, m.recoveredAt, v.reported = nil, now, nil
	}
	if m.attempts > 0 && v.wellSince(now, m.recoveredAt+m.policy.ForgetAfter) {
		m.attempts = 0
	}
	if m.breaker.State == BreakerHalfOpen && v.wellSince(now, m.breaker.changedAt) {
		m.announceBreaker(now, m.breaker.passTrial(now))
	}
}

// nextDecision returns when decide is next due, and how long it then waits for a
// fresh look. A patience of zero needs none.
func (m *machine) nextDecision() (due instant, patience time.Duration) {
	v, e := &m.vitals, m.episode
	kind, troubleAt := v.trouble()
	certain := v.reported != nil || (kind == FaultCrash && troubleAt != never && v.appeared)
	switch {
	case e == nil && certain:
		return troubleAt, 0
	case e == nil:
		return troubleAt, faultPatience
	case e.phase == verifying && certain:
		return troubleAt, 0
	case e.phase == restarting || v.unseen():
		return never, 0
	case e.phase == verifying && v.liveness == Running && v.work == WorkUnknown && troubleAt == never:
		return never, 0
	case e.phase == verifying:
		return m.verifiedBy(troubleAt), faultPatience
	case !m.canRestart || m.permanent || m.breaker.State == BreakerOpen:
		return never, 0
	}
	due = max(e.dueAt, troubleAt, m.breaker.changedAt)
	if kind == FaultHeartbeatFailure {
		// It may have lost its voice and still be working.
		due = max(due, v.advancedAt+v.longestPause())
	}
	if v.outlived() {
		due = max(due, v.advancedAt+m.policy.StallTimeout)
	}
	return due, m.policy.lookTimeout()
}

// verifiedBy is when an attempt that has brought no recovery has failed. An
// instance that appeared late, or whose clocks were held, still gets its time.
func (m *machine) verifiedBy(troubleAt instant) instant {
	if troubleAt == never {
		return m.episode.dueAt
	}
	return max(m.episode.dueAt, troubleAt)
}

// decide takes the decision that is due, and returns the attempt if it is to restart.
func (m *machine) decide(now instant) *Attempt {
	e, v := m.episode, &m.vitals
	if e == nil {
		m.beginEpisode(now, v.fault(now))
		return nil
	}
	if _, at := v.trouble(); at > now {
		// Nothing else would tell a target that shows no life from a sound one.
		v.report(now, e.fault)
	}
	e.fault = v.fault(now)
	switch {
	case e.phase == verifying:
		m.failAttempt(now, "the target did not recover: "+e.fault.Detail)
	case m.spent():
		m.permanent = true
		m.announce(now, Event{Kind: EventPermanentFailure, Attempts: m.attempts, Detail: e.failure})
	default:
		e.phase, e.mending, m.looks.void = restarting, v.reported, true
		v.attribute()
		return &Attempt{Fault: e.fault, Number: m.attempts + 1}
	}
	return nil
}

func (m *machine) beginEpisode(now instant, fault Fault) {
	m.faults++
	m.episode = &episode{id: rand.Text(), fault: fault, beganAt: now}
	m.vitals.forget()
	m.scheduleAttempt(now)
	opened := m.breaker.countFault(now)
	next := 0
	if m.canRestart && !m.spent() && !m.breaker.Tripped {
		next = m.attempts + 1
	}
	m.announce(now, Event{Kind: EventFault, Attempts: next})
	m.announceBreaker(now, opened)
}

func (m *machine) scheduleAttempt(now instant) {
	m.episode.phase, m.episode.dueAt = waiting, now
	if !m.spent() {
		m.episode.dueAt += m.policy.delayAfter(m.attempts)
	}
}

func (m *machine) failAttempt(now instant, how string) {
	m.episode.failure = how
	m.scheduleAttempt(now)
	if !m.spent() {
		m.announceBreaker(now, m.breaker.failTrial(now))
	}
}

// restarted takes the restart callback's result.
func (m *machine) restarted(now instant, attempt *Attempt, err error) {
	e, v := m.episode, &m.vitals
	m.lookNow(now)
	if errors.Is(err, ErrPostponed) {
		e.phase, e.dueAt = waiting, now+m.policy.PollInterval
		if e.postponed != err.Error() {
			e.postponed = err.Error()
			m.announce(now, Event{Kind: EventPostponed, Detail: e.postponed})
		}
		return
	}
	m.attempts++
	m.restarts++
	e.attempts++
	e.command, e.postponed = attempt.Command, ""
	if err != nil {
		m.announce(now, Event{Kind: EventRestart, Attempts: attempt.Number, Detail: err.Error()})
		v.forget()
		m.failAttempt(now, err.Error())
		return
	}
	if e.command != nil {
		m.announce(now, Event{Kind: EventRestart, Attempts: attempt.Number})
	}
	reported := v.reported
	v.renew(now)
	v.outgoing = v.instance
	if v.liveness == Finished {
		// That was the run that failed. Only a look can say that the new one has finished.
		v.liveness = Exited
	}
	if reported != e.mending {
		// Reported meanwhile, so it is the new instance's.
		v.reported = reported
	}
	timeout := max(m.policy.StallTimeout, m.policy.HeartbeatTimeout, 2*m.policy.PollInterval)
	e.phase, e.dueAt = verifying, now+m.policy.StartupGrace+timeout
}

func (m *machine) lookNow(now instant) { m.looks.nextAt = min(m.looks.nextAt, now) }

// started takes the caller's word that the target runs, which outdates any look under way.
func (m *machine) started(now instant) {
	if m.vitals.liveness >= Exited {
		m.vitals.observe(now, &Status{Silent: true, Work: WorkAsSet})
	}
	m.looks.void = true
	m.lookNow(now)
}

// fail takes a fault from between two looks. Progress that came before it and has
// yet to be polled is no recovery, so the count starts again from a fresh look.
func (m *machine) fail(now instant, fault Fault) {
	m.vitals.report(now, fault)
	if m.vitals.polled {
		m.vitals.hasTotal = false
		m.lookNow(now)
	}
}

// looked takes the status callback's result.
func (m *machine) looked(now instant, status *Status, err error) {
	switch {
	case !m.looks.end():
	case errors.Is(err, errNoAnswer):
		m.unanswered(now)
	case err != nil:
		m.vitals.loseSight(now)
	default:
		if m.episode == nil && m.vitals.replacedBy(status) && !m.vitals.leaving() {
			m.beginEpisode(now, Fault{Kind: FaultCrash, Detail: "a new instance has replaced it", Device: status.Device})
		}
		m.vitals.observe(now, status)
		if v := &m.vitals; v.polled && v.reported != nil && m.looks.beganAt < v.reportedAt {
			// This total may have been read before the fault.
			v.hasTotal = false
		}
		if status.Fault != nil && m.vitals.reported == nil {
			m.vitals.report(now, *status.Fault)
		}
		if m.episode == nil {
			m.vitals.outgoing = ""
		}
	}
}

var errNoAnswer = errors.New("the status callback did not answer in time")

// unanswered lets the heartbeat clock run, and holds the stall clock if the
// callback is where progress comes from.
func (m *machine) unanswered(now instant) {
	if m.vitals.polled {
		m.vitals.setWork(now, WorkUnknown)
	}
}

// overslept gives the target as long to be heard as the watchdog was away.
func (m *machine) overslept(now instant, by time.Duration) {
	allowance := min(by, max(m.policy.StallTimeout, m.policy.HeartbeatTimeout))
	m.vitals.quietUntil = max(m.vitals.quietUntil, now+allowance)
}

func (m *machine) trip(now instant, reason string) {
	m.announceBreaker(now, m.breaker.trip(now, reason))
}

func (m *machine) reset(now instant) {
	m.attempts, m.permanent = 0, false
	if m.episode != nil && m.episode.phase == waiting {
		m.episode.dueAt = now
	}
	m.announceBreaker(now, m.breaker.reset(now))
}

func (m *machine) announceBreaker(now instant, changed bool) {
	if changed {
		m.announce(now, Event{Kind: EventBreaker, Detail: m.breaker.Reason})
	}
}

func (m *machine) announce(now instant, event Event) {
	if e := m.episode; e != nil {
		event.Incident, event.Fault, event.Downtime, event.Command = e.id, e.fault, now-e.beganAt, e.command
	}
	if m.canRestart {
		event.MaxAttempts = m.policy.MaxAttempts
	}
	event.TotalFaults, event.Breaker = m.earlierFaults+m.faults, m.breaker.State
	m.events = append(m.events, event)
}

func (m *machine) state(now instant) State {
	v := &m.vitals
	switch {
	case m.permanent:
		return StateFailed
	case m.episode != nil && m.episode.phase == waiting:
		return StateFaulted
	case m.episode != nil:
		return StateRestarting
	case m.finished:
		return StateFinished
	case v.unseen() || v.work == WorkUnknown:
		return StateUnknown
	case v.liveness == Exited:
		return StateStarting
	case v.work == WorkNone:
		return StateIdle
	case now < v.graceUntil && !v.recoveredFrom(FaultCrash):
		return StateStarting
	default:
		return StateActive
	}
}
