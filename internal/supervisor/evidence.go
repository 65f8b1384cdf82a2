package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// explainStall collects the evidence for a stall that is about to begin an episode. The request is nil for a target with no process.
func (r *Registry) explainStall(ctx context.Context, key state.Key, job *Job, newRequest func() *evidence.Request) {
	r.stallEvidence.Delete(key)
	if r.Explainer == nil || job.Stats().Fault != nil {
		return
	}
	if request := newRequest(); request != nil {
		request.Stalled = true
		r.keepEvidence(key, r.Explainer.Explain(ctx, request))
	}
}

func (r *Registry) keepEvidence(key state.Key, found *client.Evidence) {
	r.stallEvidence.Store(key, evidence.ForEvent(found))
}

// TakeEvidence returns the evidence that belongs to an event, or nil. It may be called inside the watchdog's lock.
func (r *Registry) TakeEvidence(event *watchdog.Event) *client.Evidence {
	if event.Kind != watchdog.EventFault || event.Fault.Kind != watchdog.FaultStall {
		return nil
	}
	kept, _ := r.stallEvidence.LoadAndDelete(state.Key{Scope: event.Scope, ID: event.Target})
	found, _ := kept.(*client.Evidence)
	return found
}

// CountEvidenceRequest counts a request as one of its user's changes, because it may read every process of the host.
func (r *Registry) CountEvidenceRequest(caller Caller) error {
	key := rateKey{user: caller.scope()}
	err := r.checkRate(caller, key)
	if err == nil {
		r.countChange(caller, key)
	}
	return err
}

// checkPySpy lists a program that is missing now, so that the operator does not find out at the first stall.
func (r *Registry) checkPySpy() {
	if _, err := exec.LookPath(r.config.PySpy); r.config.PySpy != "" && err != nil {
		r.Problems.Set(client.ProblemUnreadable, "watchdog.py_spy", fmt.Sprintf("stalls will have no stacks: %v; install it, and reload the collector", err))
	}
}

// TargetEvidenceRequest returns the request that explains one of the caller's targets.
func (r *Registry) TargetEvidenceRequest(caller Caller, ref Ref) (*evidence.Request, error) {
	t, err := r.findAmongAllUsers(caller, ref)
	if err != nil {
		return nil, err
	}
	request := t.evidenceRequest()
	if !r.mayReport(caller, t) && (request == nil || !r.Root.OwnedBy(request.PIDs[0], caller.UID)) {
		return nil, fmt.Errorf("%w: the target belongs to another user", ErrForbidden)
	}
	if request == nil {
		return nil, fmt.Errorf("%w: the target has no running process that the collector knows", ErrConflict)
	}
	return request, nil
}

// evidenceRequest returns nil if the target has no process now.
func (t *target) evidenceRequest() *evidence.Request {
	if t.process == nil || t.process.PID() == 0 {
		return nil
	}
	request := &evidence.Request{Subject: "target " + t.key.ID, PIDs: []int32{t.process.PID()}, History: t.ranks}
	if uid, err := strconv.ParseUint(t.key.Scope, 10, 32); err == nil && uid != 0 && int(uid) != os.Getuid() {
		request.User = new(uint32(uid))
	}
	return request
}

func (t *target) explainStall(ctx context.Context) {
	t.registry.explainStall(ctx, t.key, t.job, t.evidenceRequest)
}

// explainReportedStall prefers the workload's own evidence, which may have the ranks and stacks that the collector may not read.
func (t *target) explainReportedStall(reported *client.Evidence) {
	r := t.registry
	if reported == nil || r.Explainer == nil {
		t.explainStall(context.Background())
	} else if t.job.Stats().Fault == nil {
		r.keepEvidence(t.key, r.Explainer.Adopt(reported, r.Devices.Latest().Snapshots))
	}
}

// slurmJob returns the Slurm job of a registered target. What its user says counts only if its process is in no job.
func (t *target) slurmJob() string {
	if t.registration == nil {
		return ""
	}
	if pid := t.registration.Process.PID; pid != 0 {
		return cmp.Or(t.registry.Root.SlurmJobOf(pid), t.registration.SlurmJobID)
	}
	return t.registration.SlurmJobID
}
