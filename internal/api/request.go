package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/jobs"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/recovery"
)

// access is who may use a route. controllers are root, the collector's user, and authenticated TCP clients.
type access uint8

const (
	anyone access = iota
	controllers
)

type request struct {
	*http.Request
	caller supervisor.Caller
	target supervisor.Ref
	// status is the HTTP status of a successful response.
	status int
}

var statusByError = map[error]int{
	supervisor.ErrNotFound:  http.StatusNotFound,
	jobs.ErrNotFound:        http.StatusNotFound,
	monitor.ErrNoDevice:     http.StatusNotFound,
	supervisor.ErrForbidden: http.StatusForbidden,
	supervisor.ErrConflict:  http.StatusConflict,
	recovery.ErrRefused:     http.StatusConflict,
}

// route wraps a typed handler with authorization, JSON decoding and encoding, and error responses.
func route[Body, Response any](allowed access, serve func(*request, *Body) (Response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		r, err := authorize(httpRequest, allowed)
		var body Body
		var response Response
		if err == nil {
			err = decode(httpRequest.Body, &body)
		}
		if err == nil {
			response, err = serve(r, &body)
		}
		if err != nil {
			writeError(w, statusOf(err), err.Error())
			return
		}
		writeJSON(w, r.status, &response)
	}
}

func authorize(httpRequest *http.Request, allowed access) (*request, error) {
	r := &request{Request: httpRequest, status: http.StatusOK, target: supervisor.Ref{ID: httpRequest.PathValue("id")}}
	r.caller = r.Context().Value(callerKey{}).(supervisor.Caller)
	if allowed == controllers && !r.caller.IsAdmin {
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

// decode accepts an empty body. It rejects unknown keys, because a misspelled key would silently turn a timeout
// off.
func decode[Body any](from io.Reader, body *Body) error {
	content, err := io.ReadAll(from)
	if err != nil || len(bytes.TrimSpace(content)) == 0 {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(body); err != nil {
		return fmt.Errorf("invalid request body: %.200s", err.Error())
	}
	if len(bytes.TrimSpace(content[decoder.InputOffset():])) > 0 {
		return errors.New("invalid request body: unexpected data after the JSON object")
	}
	return nil
}

func statusOf(err error) int {
	for kind, status := range statusByError {
		if errors.Is(err, kind) {
			return status
		}
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge
	}
	if _, ok := errors.AsType[*supervisor.Refusal](err); ok {
		return http.StatusTooManyRequests
	}
	return http.StatusBadRequest
}

func writeError(w http.ResponseWriter, status int, message string) {
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, status, &client.Error{Message: message})
}

func writeJSON[Response any](w http.ResponseWriter, status int, response *Response) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(response) // An error here means that the client has disconnected.
}
