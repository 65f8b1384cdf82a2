package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
)

// audience is who may use a route at all.
type audience uint8

const (
	anyone audience = iota
	controllers
)

type request struct {
	*http.Request
	caller supervisor.Caller
	target supervisor.Ref
	// status is that of a successful answer.
	status int
}

var statuses = map[error]int{
	supervisor.ErrNotFound:  http.StatusNotFound,
	monitor.ErrNoDevice:     http.StatusNotFound,
	supervisor.ErrForbidden: http.StatusForbidden,
	supervisor.ErrConflict:  http.StatusConflict,
	supervisor.ErrFull:      http.StatusTooManyRequests,
}

// route does what every route needs around a function of a typed body.
func route[Body, Answer any](allowed audience, serve func(*request, *Body) (Answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		r, err := admit(httpRequest, allowed)
		var body Body
		var answer Answer
		if err == nil {
			err = decode(httpRequest.Body, &body)
		}
		if err == nil {
			answer, err = serve(r, &body)
		}
		if err != nil {
			refuse(w, statusOf(err), err.Error())
			return
		}
		reply(w, r.status, &answer)
	}
}

func admit(httpRequest *http.Request, allowed audience) (*request, error) {
	r := &request{Request: httpRequest, status: http.StatusOK, target: supervisor.Ref{ID: httpRequest.PathValue("id")}}
	r.caller = r.Context().Value(callerKey{}).(supervisor.Caller)
	if allowed == controllers && !r.caller.Controls {
		return nil, fmt.Errorf("%w: only root and the collector's user may do that", supervisor.ErrForbidden)
	}
	if r.URL.RawQuery != "" {
		r.target.Owner = r.URL.Query().Get("user")
	}
	if r.target.ID == "" {
		return r, nil
	}
	return r, supervisor.CheckID(r.target.ID)
}

// decode takes no body for an empty one, and refuses a key that it does not know,
// which would otherwise be a timeout silently off.
func decode[Body any](from io.Reader, body *Body) error {
	content, err := io.ReadAll(from)
	if err != nil || len(bytes.TrimSpace(content)) == 0 {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(body); err != nil {
		return fmt.Errorf("the body is not what this route takes: %.200s", err.Error())
	}
	if len(bytes.TrimSpace(content[decoder.InputOffset():])) > 0 {
		return errors.New("the body goes on after its JSON object")
	}
	return nil
}

func statusOf(err error) int {
	for kind, status := range statuses {
		if errors.Is(err, kind) {
			return status
		}
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusBadRequest
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, &client.Error{Message: message})
}

func reply[Answer any](w http.ResponseWriter, status int, answer *Answer) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // The client has gone.
}
