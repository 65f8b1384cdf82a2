package api

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
)

func (s *Service) addEvidenceRoutes(mux *http.ServeMux) {
	mux.Handle("GET /v1/targets/{id}/evidence", route(anyone, s.explainTarget))
	mux.Handle("GET /v1/jobs/{id}/evidence", route(anyone, s.explainJob))
	mux.Handle("GET /v1/processes/{id}/evidence", route(anyone, s.explainProcess))
}

func (s *Service) explainTarget(r *request, body *empty) (*client.Evidence, error) {
	wanted, err := s.Workloads.TargetEvidenceRequest(r.caller, r.target)
	if id, isJob := strings.CutPrefix(r.target.ID, "job/"); isJob && errors.Is(err, supervisor.ErrNotFound) {
		r.target.ID = id
		return s.explainJob(r, body)
	}
	if err != nil {
		return nil, err
	}
	return s.explain(r, wanted), nil
}

func (s *Service) explainJob(r *request, _ *empty) (*client.Evidence, error) {
	job, err := s.Workloads.Jobs.Find(r.target.ID)
	if err != nil {
		return nil, err
	}
	if !r.caller.IsAdmin && (job.UID == nil || *job.UID != r.caller.UID) {
		return nil, fmt.Errorf("%w: the job belongs to another user", supervisor.ErrForbidden)
	}
	return s.explain(r, job.EvidenceRequest(s.Workloads.Root)), nil
}

func (s *Service) explainProcess(r *request, _ *empty) (*client.Evidence, error) {
	pid, err := strconv.ParseInt(r.target.ID, 10, 32)
	if err != nil || pid <= 0 {
		return nil, fmt.Errorf("the pid is %q: give a whole number above 0", r.target.ID)
	}
	wanted, err := s.Workloads.Jobs.EvidenceRequestOf(int32(pid))
	if err != nil {
		return nil, err
	}
	if !r.caller.IsAdmin && !s.Workloads.Root.OwnedBy(int32(pid), r.caller.UID) {
		return nil, fmt.Errorf("%w: process %d belongs to another user", supervisor.ErrForbidden, pid)
	}
	return s.explain(r, wanted), nil
}

func (s *Service) explain(r *request, wanted *evidence.Request) *client.Evidence {
	if !r.caller.IsAdmin {
		wanted.User = &r.caller.UID
	}
	return s.Workloads.Explainer.Explain(r.Context(), wanted)
}
