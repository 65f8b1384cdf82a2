package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/history"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	maxReasonSize = 1024
	defaultPause  = 10 * time.Minute
)

// Devices is the part of the monitor that the API serves.
type Devices interface {
	Describe() client.Devices
	Clear(ctx context.Context, name string) (id string, err error)
	RecordTest(name string, result device.TestResult, clearing bool) (device.Snapshot, error)
	Recover(ctx context.Context, name string, request client.RecoveryRequest) (client.Recovery, error)
	Pause(ctx context.Context, who runner.Pauser, duration time.Duration) error
	Resume(ctx context.Context, who runner.Pauser) error
}

// Service holds the components that the API exposes.
type Service struct {
	Devices   Devices
	Workloads *supervisor.Registry
	Problems  *problem.List
	History   *history.History
	// Flush returns when all changes so far are stored.
	Flush func()
}

type empty struct{}

func (s *Service) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/devices", newListing(s.Workloads, s.writeDevices))
	mux.Handle("GET /v1/targets", newListing(s.Workloads, s.writeTargets))
	mux.Handle("GET /v1/events", s.eventsRoute(s.History))
	mux.Handle("PUT /v1/targets/{id}", route(anyone, s.register))
	mux.Handle("DELETE /v1/targets/{id}", route(anyone, s.finish))
	mux.Handle("POST /v1/targets/{id}/heartbeat", route(anyone, s.heartbeat))
	mux.Handle("POST /v1/targets/{id}/trip", route(controllers, s.trip))
	mux.Handle("POST /v1/targets/{id}/reset", route(controllers, s.reset))
	mux.Handle("POST /v1/devices/{id}/clear", route(controllers, s.clear))
	mux.Handle("POST /v1/devices/{id}/test", route(controllers, s.reportTest))
	mux.HandleFunc("POST /v1/devices/{id}/recover", s.recoverRoute)
	mux.Handle("POST /v1/pause", route(controllers, s.pause))
	mux.Handle("POST /v1/resume", route(controllers, s.resume))
	s.addEvidenceRoutes(mux)
	return mux
}

func (s *Service) writeDevices(to io.Writer) error {
	return json.NewEncoder(to).Encode(s.Devices.Describe())
}

// writeTargets writes a [client.Targets] one target at a time, because all of it can be megabytes.
func (s *Service) writeTargets(to io.Writer) error {
	totals, err := json.Marshal(s.Workloads.Watchdog.Totals())
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(to, `{"statistics":%s,"targets":[`, totals); err != nil {
		return err
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	for target := range s.Workloads.Watchdog.Each() {
		if err := encoder.Encode(&target); err != nil {
			return err
		}
		if _, err := to.Write(bytes.TrimSpace(encoded.Bytes())); err != nil {
			return err
		}
		encoded.Reset()
		encoded.WriteByte(',')
	}
	_, err = io.WriteString(to, "]}\n")
	return err
}

func (s *Service) register(r *request, body *client.Registration) (empty, error) {
	if body.Self && body.PID != 0 {
		return empty{}, errors.New("pid and self cannot be used together: give only one")
	}
	if body.Self {
		body.PID, _ = r.Context().Value(pidKey{}).(int32)
	}
	created, err := s.Workloads.Register(r.Context(), r.caller, r.target.ID, body)
	if created {
		r.status = http.StatusCreated
	}
	return empty{}, err
}

func (s *Service) finish(r *request, body *client.Finish) (empty, error) {
	return empty{}, s.Workloads.Finish(r.caller, r.target, body.ExitCode)
}

func (s *Service) heartbeat(r *request, body *client.Heartbeat) (response client.BreakerAnswer, err error) {
	response.Breaker, err = s.Workloads.Heartbeat(r.caller, r.target, body)
	return response, err
}

func (s *Service) trip(r *request, body *client.Trip) (client.BreakerAnswer, error) {
	if len(body.Reason) > maxReasonSize {
		return client.BreakerAnswer{}, fmt.Errorf("reason has %d bytes: give at most %d", len(body.Reason), maxReasonSize)
	}
	return s.control(r, func(t *watchdog.Target) { t.Trip(cmp.Or(body.Reason, "tripped manually")) })
}

func (s *Service) reset(r *request, _ *empty) (client.BreakerAnswer, error) {
	return s.control(r, (*watchdog.Target).Reset)
}

// control responds only after the change is stored, because the operator is about to rely on it.
func (s *Service) control(r *request, change func(*watchdog.Target)) (client.BreakerAnswer, error) {
	target, err := s.Workloads.FindForAdmin(r.caller, r.target)
	if err != nil {
		return client.BreakerAnswer{}, err
	}
	change(target)
	s.Flush()
	return client.BreakerAnswer{Breaker: target.Breaker()}, nil
}

func (s *Service) clear(r *request, _ *empty) (empty, error) {
	id, err := s.Devices.Clear(r.Context(), r.target.ID)
	s.resetRecovery(id)
	s.Flush()
	return empty{}, err
}

// resetRecovery resets a device's recovery that has given up, so that it runs again if the fault returns.
func (s *Service) resetRecovery(id string) {
	if recovery, ok := s.Workloads.Watchdog.Target("", state.RecoveryPrefix+id); ok && !recovery.Breaker().Tripped {
		recovery.Reset()
	}
}

func (s *Service) pause(r *request, body *client.Pause) (empty, error) {
	duration := cmp.Or(time.Duration(body.For), defaultPause)
	if err := validate.Duration("for", duration); err != nil {
		return empty{}, err
	}
	if err := s.Devices.Pause(r.Context(), runner.Operator, duration); err != nil {
		return empty{}, errors.Join(supervisor.ErrConflict, err)
	}
	return empty{}, nil
}

func (s *Service) resume(r *request, _ *empty) (empty, error) {
	return empty{}, s.Devices.Resume(r.Context(), runner.Operator)
}
