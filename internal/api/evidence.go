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
	for collection, find := range map[string]func(*request) (*evidence.Request, error){"targets": s.findTarget, "jobs": s.findJob, "processes": s.findProcess} {
		mux.Handle("GET /v1/"+collection+"/{id}/evidence", route(anyone, func(r *request, _ *empty) (*client.Evidence, error) { return s.explain(r, find) }))
	}
}

func (s *Service) findTarget(r *request) (*evidence.Request, error) {
	wanted, err := s.Workloads.TargetEvidenceRequest(r.caller, r.target)
	if id, isJob := strings.CutPrefix(r.target.ID, "job/"); isJob && errors.Is(err, supervisor.ErrNotFound) {
		r.target.ID = id
		return s.findJob(r)
	}
	return wanted, err
}

func (s *Service) findJob(r *request) (*evidence.Request, error) {
	job, err := s.Workloads.Jobs.Find(r.target.ID)
	if err != nil {
		return nil, err
	}
	if !r.caller.IsAdmin && (job.UID == nil || *job.UID != r.caller.UID) {
		return nil, fmt.Errorf("%w: the job belongs to another user", supervisor.ErrForbidden)
	}
	return job.EvidenceRequest(s.Workloads.Root), nil
}

func (s *Service) findProcess(r *request) (*evidence.Request, error) {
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
	return wanted, nil
}

func (s *Service) explain(r *request, find func(*request) (*evidence.Request, error)) (*client.Evidence, error) {
	if err := s.Workloads.CountEvidenceRequest(r.caller); err != nil {
		return nil, err
	}
	wanted, err := find(r)
	if err != nil {
		return nil, err
	}
	if !r.caller.IsAdmin {
		wanted.User = &r.caller.UID
	}
	return s.Workloads.Explainer.Explain(r.Context(), wanted), nil
}
