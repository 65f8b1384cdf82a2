package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// The ways in which a request is refused. Any other error is a mistake in the request.
var (
	ErrNotFound  = errors.New("there is no such target")
	ErrForbidden = errors.New("not allowed")
	ErrConflict  = errors.New("conflict")
	ErrFull      = errors.New("too many targets")
)

const maxIDSize = 256

// CheckID says what is wrong with a target's id.
func CheckID(id string) error {
	if id == "" || len(id) > maxIDSize {
		return fmt.Errorf("id has %d bytes: give one of 1 to %d", len(id), maxIDSize)
	}
	if !utf8.ValidString(id) || strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("id is %q: give printable text", id)
	}
	return nil
}

// Caller is who makes a request.
type Caller struct {
	UID uint32
	// Controls is true for root, the collector's user, and whoever passed authentication over TCP.
	Controls bool
}

func (c Caller) scope() string { return strconv.FormatUint(uint64(c.UID), 10) }

// Ref is how a request names a target. The owner is needed only for other users' targets.
type Ref struct{ ID, Owner string }

// find looks among the named owner's targets, or else the caller's and then the configured ones.
func (r *Registry) find(caller Caller, ref Ref) *target {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if ref.Owner != "" {
		return r.scopes[ref.Owner][ref.ID]
	}
	return cmp.Or(r.scopes[caller.scope()][ref.ID], r.scopes[""][ref.ID])
}

// findToControl goes on to everyone's targets.
func (r *Registry) findToControl(caller Caller, ref Ref) (*target, error) {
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
		if t := scope[ref.ID]; t != nil && found != nil && caller.Controls {
			return nil, fmt.Errorf("%w: several users have a target of that id, so add ?user=UID", ErrConflict)
		} else if t != nil {
			found = t
		}
	}
	if found == nil {
		return nil, ErrNotFound
	}
	return found, nil
}

// findToFeed does not guess at another user's target: a job whose own has gone must be told to register again.
func (r *Registry) findToFeed(caller Caller, ref Ref) (*target, error) {
	t := r.find(caller, ref)
	if t == nil {
		return nil, ErrNotFound
	}
	feeder, hasFeeder := r.feeders[t.key.ID]
	if caller.Controls || t.key.Scope == caller.scope() || (t.registration == nil && hasFeeder && feeder == caller.UID) {
		return t, nil
	}
	return nil, fmt.Errorf("%w: the target is another user's", ErrForbidden)
}

// Heartbeat feeds a target, and returns its breaker.
func (r *Registry) Heartbeat(caller Caller, ref Ref, beat *client.Heartbeat) (watchdog.Breaker, error) {
	t, err := r.findToFeed(caller, ref)
	if err != nil {
		return watchdog.Breaker{}, err
	}
	if beat.QuietFor != nil {
		if err := validate.OptionalDuration("quiet_for", time.Duration(*beat.QuietFor)); err != nil {
			return watchdog.Breaker{}, err
		}
	}
	if beat.Progress != nil && t.progress != nil {
		return watchdog.Breaker{}, fmt.Errorf("%w: the target's progress comes from elsewhere, so send none", ErrConflict)
	}
	if t.registration != nil && !t.ended().IsZero() {
		return watchdog.Breaker{}, fmt.Errorf("%w: the target has ended, so register it again", ErrConflict)
	}
	t.heartbeat(beat)
	return t.watched.Breaker(), nil
}

// Finish takes a job's word that it has ended.
func (r *Registry) Finish(caller Caller, ref Ref, exitCode int) error {
	t, err := r.findToFeed(caller, ref)
	if err != nil {
		return err
	}
	if t.config.Kind != KindJob {
		return fmt.Errorf("%w: a service does not finish; trip it to stop it for maintenance", ErrConflict)
	}
	t.finish(exitCode)
	return nil
}

// Controlled returns a target for a caller who controls to trip or reset.
func (r *Registry) Controlled(caller Caller, ref Ref) (*watchdog.Target, error) {
	t, err := r.findToControl(caller, ref)
	if err == nil {
		return t.watched, nil
	}
	if own, ok := r.Watchdog.Target("", ref.ID); ok && errors.Is(err, ErrNotFound) {
		return own, nil
	}
	return nil, err
}

// Register watches a job of the caller's, and never acts on it. It reports
// whether the target is new, which it is not if the same is asked for again.
func (r *Registry) Register(ctx context.Context, caller Caller, id string, asked *client.Registration) (created bool, err error) {
	registration, err := r.checkRegistration(ctx, caller, asked)
	if err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, taken := r.Watchdog.Target("", id); taken {
		return false, fmt.Errorf("%w: the collector has a target of that id already", ErrConflict)
	}
	key := state.Key{Scope: caller.scope(), ID: id}
	if old := r.scopes[key.Scope][id]; old != nil && *old.registration == *registration && old.ended().IsZero() {
		return false, nil
	} else if old != nil {
		r.remove(old)
	}
	if err := r.makeRoom(caller); err != nil {
		return false, err
	}
	return true, r.addRegistered(ctx, &state.Target{Key: key, Registration: registration, Running: true})
}

func (r *Registry) checkRegistration(ctx context.Context, caller Caller, asked *client.Registration) (*state.Registration, error) {
	registration := &state.Registration{
		StallTimeout: time.Duration(asked.StallTimeout), HeartbeatTimeout: time.Duration(asked.HeartbeatTimeout), StartupGrace: defaultGrace,
	}
	if asked.StartupGrace != nil {
		registration.StartupGrace = time.Duration(*asked.StartupGrace)
	}
	err := errors.Join(
		validate.OptionalDuration("stall_timeout", registration.StallTimeout),
		validate.OptionalDuration("heartbeat_timeout", registration.HeartbeatTimeout),
		validate.OptionalDuration("startup_grace", registration.StartupGrace),
	)
	if err != nil || asked.PID == 0 {
		return registration, err
	}
	if asked.PID > 0 {
		registration.Process, err = r.Root.Instance(asked.PID)
	}
	if err != nil || asked.PID < 0 {
		return nil, fmt.Errorf("pid is %d: give that of a running process, as the collector's pid namespace numbers it", asked.PID)
	}
	if !caller.Controls && !r.Root.OwnedBy(ctx, asked.PID, caller.UID) {
		return nil, fmt.Errorf("%w: process %d is another user's", ErrForbidden, asked.PID)
	}
	return registration, nil
}

// makeRoom lets a caller who is at a limit trade in the target that ended first.
func (r *Registry) makeRoom(caller Caller) error {
	own, share := r.scopes[caller.scope()], cmp.Or(r.config.MaxTargetsPerUser, max(r.config.MaxTargets/10, 1))
	var full error
	switch {
	case r.registered >= r.config.MaxTargets:
		full = fmt.Errorf("%w: max_targets is %d", ErrFull, r.config.MaxTargets)
	case !caller.Controls && len(own) >= share:
		full = fmt.Errorf("%w: max_targets_per_user is %d", ErrFull, share)
	default:
		return nil
	}
	var oldest *target
	for _, t := range own {
		if ended := t.ended(); !ended.IsZero() && (oldest == nil || ended.Before(oldest.ended())) {
			oldest = t
		}
	}
	if oldest == nil {
		return full
	}
	r.remove(oldest)
	return nil
}
