package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// The reasons for refusing a request, besides a [Refusal]. Any other error means that the request is invalid.
var (
	ErrNotFound  = errors.New("there is no such target")
	ErrForbidden = errors.New("not allowed")
	ErrConflict  = errors.New("conflict")
)

const maxIDSize = 256

var slurmJobID = regexp.MustCompile(`^\w{0,32}$`)

// CheckID returns an error if a target id is invalid.
func CheckID(id string) error {
	if id == "" || len(id) > maxIDSize {
		return fmt.Errorf("id has %d bytes: give an id of 1 to %d bytes", len(id), maxIDSize)
	}
	if !utf8.ValidString(id) || strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("id is %q: give printable text", id)
	}
	return nil
}

// Caller is the user who makes a request.
type Caller struct {
	UID uint32
	// IsAdmin is true for an administrator: root, the collector's user, or a client authenticated over TCP.
	IsAdmin bool
}

func (c Caller) scope() string { return strconv.FormatUint(uint64(c.UID), 10) }

// Ref names a target in a request. Owner is needed only for another user's target.
type Ref struct{ ID, Owner string }

// find searches the named owner's targets. With no owner, it searches the caller's targets and then the configured ones.
func (r *Registry) find(caller Caller, ref Ref) *target {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if ref.Owner != "" {
		return r.scopes[ref.Owner][ref.ID]
	}
	return cmp.Or(r.scopes[caller.scope()][ref.ID], r.scopes[""][ref.ID])
}

// findAmongAllUsers is like find, but falls back to the targets of all users.
func (r *Registry) findAmongAllUsers(caller Caller, ref Ref) (*target, error) {
	if t := r.find(caller, ref); t != nil {
		return t, nil
	}
	if ref.Owner != "" {
		return nil, ErrNotFound
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	var found *target
	for _, scope := range r.scopes {
		t := scope[ref.ID]
		if t == nil {
			continue
		}
		if found != nil && caller.IsAdmin {
			return nil, fmt.Errorf("%w: several users have a target with that id, so add ?user=UID", ErrConflict)
		}
		found = t
	}
	if found == nil {
		return nil, ErrNotFound
	}
	return found, nil
}

// findForReport returns a target that the caller may send reports to. It never falls back to another
// user's target: a job whose own target has expired must get ErrNotFound, so that it registers again.
func (r *Registry) findForReport(caller Caller, ref Ref) (*target, error) {
	t := r.find(caller, ref)
	if t == nil {
		return nil, ErrNotFound
	}
	if !r.mayReport(caller, t) {
		return nil, fmt.Errorf("%w: the target belongs to another user", ErrForbidden)
	}
	return t, nil
}

func (r *Registry) mayReport(caller Caller, t *target) bool {
	apiUser, hasAPIUser := r.apiUsers[t.key.ID]
	return caller.IsAdmin || t.key.Scope == caller.scope() || (t.registration == nil && hasAPIUser && apiUser == caller.UID)
}

// Heartbeat applies a heartbeat to a target, and returns the target's circuit breaker.
func (r *Registry) Heartbeat(caller Caller, ref Ref, beat *client.Heartbeat) (watchdog.Breaker, error) {
	t, err := r.findForReport(caller, ref)
	if err != nil {
		return watchdog.Breaker{}, err
	}
	if beat.QuietFor != nil {
		if err := validate.OptionalDuration("quiet_for", time.Duration(*beat.QuietFor)); err != nil {
			return watchdog.Breaker{}, err
		}
	}
	if beat.Progress != nil && t.config.Progress.HasValue() && !t.config.progressByAPI() {
		return watchdog.Breaker{}, fmt.Errorf("%w: the target's progress is read from a file or a page, so leave progress out of the heartbeat", ErrConflict)
	}
	if t.registration != nil && !t.endTime().IsZero() {
		return watchdog.Breaker{}, fmt.Errorf("%w: the target has ended, so register it again", ErrConflict)
	}
	if caller.IsAdmin {
		t.heartbeat(beat)
	} else if err := r.limitedHeartbeat(caller, t, *beat); err != nil {
		return watchdog.Breaker{}, err
	}
	return t.job.Breaker(), nil
}

// Finish records that a job has ended with an exit status.
func (r *Registry) Finish(caller Caller, ref Ref, exitCode int) error {
	t, err := r.findForReport(caller, ref)
	if err != nil {
		return err
	}
	if t.config.Kind != KindJob {
		return fmt.Errorf("%w: a service cannot finish: to stop it for maintenance, trip its breaker first", ErrConflict)
	}
	// The first exit status of a run is never refused, or a job that has finished would be reported as stalled.
	if t.reportedExit() {
		if err := r.checkRate(caller, t.rateKey()); err != nil {
			return err
		}
		r.countChange(caller, t.rateKey())
	}
	t.finish(exitCode)
	return nil
}

// FindForAdmin returns a target for an administrator to trip or reset. It may be one of the receiver's internal targets.
func (r *Registry) FindForAdmin(caller Caller, ref Ref) (*watchdog.Target, error) {
	t, err := r.findAmongAllUsers(caller, ref)
	if err == nil {
		return t.job.Target, nil
	}
	if own, ok := r.Watchdog.Target("", ref.ID); ok && errors.Is(err, ErrNotFound) {
		return own, nil
	}
	return nil, err
}

// Register watches one of the caller's jobs. A registered job is never stopped or restarted.
// created is false if the same job is already registered with the same settings.
func (r *Registry) Register(ctx context.Context, caller Caller, id string, request *client.Registration) (created bool, err error) {
	registration, err := r.checkRegistration(caller, request)
	if err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, taken := r.Watchdog.Target("", id); taken {
		return false, fmt.Errorf("%w: the collector already has a target with that id", ErrConflict)
	}
	// The id is copied, because it is part of the request's first line, which can be much longer.
	key := state.Key{Scope: caller.scope(), ID: strings.Clone(id)}
	old := r.scopes[key.Scope][id]
	if old != nil && *old.registration == *registration && old.endTime().IsZero() {
		return false, nil
	}
	if err := r.checkRate(caller, rateKey{user: key.Scope}); err != nil {
		return false, err
	}
	if registration.Process.PID != 0 && (old == nil || !old.followsProcess()) {
		if err := r.checkProcessShare(caller); err != nil {
			return false, err
		}
	}
	if old != nil {
		r.remove(old)
	}
	if err := r.makeRoom(caller); err != nil {
		return false, err
	}
	r.countChange(caller, rateKey{user: key.Scope})
	return true, r.addRegistered(ctx, &state.Target{Key: key, Registration: registration, Running: true})
}

func (r *Registry) checkRegistration(caller Caller, request *client.Registration) (*state.Registration, error) {
	registration := &state.Registration{
		StallTimeout: time.Duration(request.StallTimeout), HeartbeatTimeout: time.Duration(request.HeartbeatTimeout), StartupGrace: defaultStartupGrace,
		SlurmJobID: request.SlurmJobID,
	}
	if !slurmJobID.MatchString(request.SlurmJobID) {
		return nil, fmt.Errorf("slurm_job_id is %.40q: give the value of SLURM_JOB_ID", request.SlurmJobID)
	}
	if request.StartupGrace != nil {
		registration.StartupGrace = time.Duration(*request.StartupGrace)
	}
	err := errors.Join(
		validate.OptionalDuration("stall_timeout", registration.StallTimeout),
		validate.OptionalDuration("heartbeat_timeout", registration.HeartbeatTimeout),
		validate.OptionalDuration("startup_grace", registration.StartupGrace),
	)
	if err != nil || request.PID == 0 {
		return registration, err
	}
	if request.PID > 0 {
		registration.Process, err = r.Root.Instance(request.PID)
	}
	if host.IsOwnProblem(err) {
		return nil, fmt.Errorf("the collector cannot read process %d, so register without a pid: %w", request.PID, err)
	}
	if err != nil || request.PID < 0 {
		return nil, fmt.Errorf("pid is %d: give the pid of a running process, as seen in the collector's pid namespace", request.PID)
	}
	if !caller.IsAdmin && !r.Root.OwnedBy(request.PID, caller.UID) {
		return nil, fmt.Errorf("%w: process %d belongs to another user", ErrForbidden, request.PID)
	}
	return registration, nil
}

// makeRoom enforces the limits on registered targets. At a limit, it removes the caller's target that ended first, if any has ended.
func (r *Registry) makeRoom(caller Caller) error {
	own := r.scopes[caller.scope()]
	userLimit := r.config.TargetsPerUser()
	full := Refusal{Kind: client.ProblemUserLimit}
	switch {
	case r.registered >= r.config.MaxTargets:
		full.Subject = "targets of all users"
		full.Detail = fmt.Sprintf("too many targets: max_targets is %d", r.config.MaxTargets)
	case !caller.IsAdmin && len(own) >= userLimit:
		full.Subject = fmt.Sprint("targets of user ", caller.UID)
		full.Detail = fmt.Sprintf("too many targets: max_targets_per_user is %d", userLimit)
	default:
		return nil
	}
	var oldest *target
	for _, t := range own {
		if ended := t.endTime(); !ended.IsZero() && (oldest == nil || ended.Before(oldest.endTime())) {
			oldest = t
		}
	}
	if oldest == nil {
		return r.ListRefusal(&full)
	}
	r.remove(oldest)
	return nil
}

// TargetsPerUser returns max_targets_per_user, or its default.
func (c *Config) TargetsPerUser() int { return cmp.Or(c.MaxTargetsPerUser, max(c.MaxTargets/10, 1)) }
