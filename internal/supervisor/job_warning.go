package supervisor

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// errNotKnownYet is the error for a state that is unknown for a normal reason. It neither causes nor ends a warning.
var errNotKnownYet = errors.New("the state is not known yet")

// partialError is an error of [Workload.Poll] that leaves the status usable.
type partialError struct{ error }

func (e partialError) Unwrap() error { return e.error }

// problemKind returns the cause of an error that keeps a workload from being read or restarted.
func problemKind(err error) client.ProblemKind {
	if _, reached := host.OwnLimit(err); reached {
		return client.ProblemLimit
	}
	if errors.Is(err, os.ErrPermission) {
		return client.ProblemPermission
	}
	return client.ProblemUnreadable
}

// withLimit adds to an error the name of the limit that caused it, if one did.
func withLimit(err error) error {
	if sentence, reached := host.OwnLimit(err); reached {
		return fmt.Errorf("%w: %s", err, sentence)
	}
	return err
}

// warning decides when a job calls its Warn and WarningEnded callbacks.
type warning struct {
	warn  func(error)
	ended func()
	after time.Duration

	readableAt time.Time
	given      bool
	kind       client.ProblemKind
}

// update takes the errors of one poll, any of which may be nil.
func (w *warning) update(errs ...error) {
	var problem error
	undecided := false
	for _, err := range errs {
		switch {
		case errors.Is(err, errNotKnownYet):
			undecided = true
		case problem == nil:
			problem = err
		case err != nil:
			problem = fmt.Errorf("%w; %w", problem, err)
		}
	}
	switch {
	case problem != nil:
		w.warnIfDue(problem)
	case !undecided:
		if w.given && w.ended != nil {
			w.ended()
		}
		w.given = false
		w.readableAt = time.Now()
	}
}

// warnIfDue waits before most warnings, because a workload that is starting often has not opened its port or its log yet.
func (w *warning) warnIfDue(problem error) {
	kind := problemKind(problem)
	due := host.IsOwnProblem(problem) || errors.Is(problem, host.ErrHung) || time.Since(w.readableAt) >= w.after
	if due && (!w.given || kind != w.kind) {
		w.given = true
		w.kind = kind
		w.warn(withLimit(problem))
	}
}
