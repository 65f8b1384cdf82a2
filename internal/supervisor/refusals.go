package supervisor

import (
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

const (
	// refusalRetention is how long a limit is listed as a problem after its last refusal.
	refusalRetention = time.Minute
	// maxListedRefusals limits the problems, and so the log lines, that users can cause.
	maxListedRefusals = 16
	// minMissedReportInterval limits how often a flood of connections visits each target of its user.
	minMissedReportInterval = 10 * time.Millisecond
)

// Refusal describes a request or a connection that a limit did not allow.
type Refusal struct {
	// Kind is [client.ProblemLimit] if the limit comes from the collector's limit on open files.
	Kind client.ProblemKind
	// Subject names the limit, and the user if the limit is that user's.
	Subject string
	// Detail gives the limit's value, and what to do.
	Detail string
}

func (r *Refusal) Error() string { return r.Detail }

// refusals lists the recent refusals as problems.
type refusals struct {
	problems *problem.List

	mu     sync.Mutex
	expiry map[refusalKey]*time.Timer
}

type refusalKey struct {
	kind    client.ProblemKind
	subject string
}

// ListRefusal lists a refusal among the collector's problems for a minute, and returns it.
func (r *Registry) ListRefusal(refusal *Refusal) error {
	r.refusals.add(refusal)
	return refusal
}

func (r *refusals) add(refusal *Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := refusalKey{refusal.Kind, refusal.Subject}
	if timer := r.expiry[key]; timer != nil {
		timer.Reset(refusalRetention)
		return
	}
	if refusal.Kind == client.ProblemUserLimit && len(r.expiry) >= maxListedRefusals {
		return
	}
	r.problems.Set(key.kind, key.subject, refusal.Detail)
	r.expiry[key] = time.AfterFunc(refusalRetention, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.expiry, key)
		r.problems.Clear(key.kind, key.subject)
	})
}

func (r *refusals) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, timer := range r.expiry {
		timer.Stop()
	}
}

// MissedReports records that the API closed a connection that may have carried a heartbeat.
// The timeouts of the caller's targets start again, so that a limit of the collector causes no fault.
func (r *Registry) MissedReports(caller Caller) {
	if !r.rates.of(rateKey{user: caller.scope()}).missedReports.Allow() {
		return
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, t := range r.scopes[caller.scope()] {
		t.job.MissedReport()
	}
	for _, t := range r.scopes[""] {
		if t.config.NeedsAPI() && r.mayReport(caller, t) {
			t.job.MissedReport()
		}
	}
}
