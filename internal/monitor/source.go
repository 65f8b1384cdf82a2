package monitor

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// source is one backend and its devices. The monitor's lock guards it.
type source struct {
	monitor *Monitor
	name    device.Backend
	backend backend.Backend
	due     chan struct{}

	// askedAt is when the unanswered read was asked for, and zero if there is none.
	askedAt time.Time
	// awaited is true while the collection being gathered waits for this backend.
	awaited bool
	// readAt is when any of the devices last gave readings.
	readAt time.Time

	presence backend.Presence
	problem  device.Reason
	devices  []*tracked
	byID     map[string]*tracked
}

// tracked is one device.
type tracked struct {
	history  health.History
	snapshot device.Snapshot
	// news is true until the snapshot is taken.
	news bool
	// outage is the last that the backend gave.
	outage   backend.Outage
	incident string
}

// ask asks for a read. A backend that is still busy with the last is not waited for.
func (s *source) ask(now time.Time) {
	if s.awaited = s.askedAt.IsZero(); s.awaited {
		s.askedAt = now
		select {
		case s.due <- struct{}{}:
		default:
		}
		return
	}
	for _, d := range s.devices {
		s.missed(d, now)
	}
	if now.Sub(s.askedAt) > s.patience() {
		s.setPresence(backend.Down, backend.Outage{Reason: device.ReasonNotRead, Detail: fmt.Sprint("a read has not ended in ", s.patience())})
	}
}

// patience is how long it can take to get past a device that hangs.
func (s *source) patience() time.Duration {
	return s.monitor.settings.Timeout + 2*s.monitor.settings.Interval
}

// missed reports a device whose backend has read nothing for too long, so that it
// does not just disappear. A backend that is only slow will get to it.
func (s *source) missed(d *tracked, now time.Time) {
	if now.Sub(s.readAt) <= s.patience() {
		return
	}
	outage := cmp.Or(d.outage, backend.Outage{Reason: device.ReasonNotRead, Detail: "its backend is starting or blocked"})
	s.assess(d, &backend.Observation{Identity: d.snapshot.Identity, Time: now, Outage: outage})
}

// Report implements [backend.Sink].
func (s *source) Report(report backend.Report) {
	s.monitor.mu.Lock()
	defer s.monitor.mu.Unlock()
	s.setPresence(report.Presence, report.Problem)

	for i := range report.Devices {
		if o := &report.Devices[i]; (!o.Skipped && o.Outage.Reason == device.ReasonNone) || s.readAt.IsZero() {
			s.readAt = o.Time
		}
	}

	known := s.byID
	s.devices, s.byID = s.devices[:0], make(map[string]*tracked, len(report.Devices))
	for i := range report.Devices {
		observation := &report.Devices[i]
		d := known[observation.ID]
		if d == nil || !d.snapshot.Started.Equal(observation.Started) {
			d = &tracked{snapshot: device.Snapshot{Identity: observation.Identity}}
		}
		s.devices, s.byID[observation.ID] = append(s.devices, d), d
		if observation.Skipped {
			s.missed(d, observation.Time)
			continue
		}
		d.outage = observation.Outage
		s.assess(d, observation)
	}
	s.askedAt, s.awaited = time.Time{}, false
	s.monitor.release()
}

// Error implements [backend.Sink].
func (s *source) Error(err device.Error) {
	s.monitor.mu.Lock()
	defer s.monitor.mu.Unlock()
	if d := s.byID[err.DeviceID]; d != nil {
		d.history.LastError = err
	}
	s.monitor.settings.Publish(&event.Event{Error: &err})
}

func (s *source) assess(d *tracked, observation *backend.Observation) {
	before := d.snapshot.Fault
	d.snapshot, d.news = s.monitor.settings.Assessor.Assess(observation, &d.history), true

	// A first verdict of ok has the same reason as no verdict, and is no news.
	after := d.snapshot.Fault
	if after.Reason == before.Reason || observation.Kind == device.KindProcess {
		return
	}
	if before.Reason == device.ReasonNone {
		d.incident = rand.Text()
	}
	s.monitor.settings.Publish(&event.Event{State: &device.StateChange{
		Device: observation.Identity, Previous: before.State, Fault: after, Message: d.snapshot.Message, Incident: d.incident,
	}})
}

func (s *source) setPresence(presence backend.Presence, problem backend.Outage) {
	logger, name := s.monitor.settings.Logger, zap.Stringer("backend", s.name)
	switch {
	case problem.Reason == device.ReasonPaused:
	case presence == backend.Down && (s.presence != presence || s.problem != problem.Reason):
		logger.Warn("A backend cannot see its devices, and will keep trying", name, zap.String("problem", problem.Detail))
	case presence == backend.Up && s.presence == backend.Down:
		logger.Info("A backend sees its devices again", name)
	}
	s.presence, s.problem = presence, problem.Reason
}

func (s *source) state() BackendState {
	return BackendState{Backend: s.name, Up: s.presence == backend.Up, Problem: s.problem}
}

func (s *source) hasNews() bool {
	return slices.ContainsFunc(s.devices, func(d *tracked) bool { return d.news })
}

func (s *source) appendNews(snapshots []device.Snapshot) []device.Snapshot {
	snapshots = slices.Grow(snapshots, len(s.devices))
	for _, d := range s.devices {
		if d.news {
			snapshots, d.news = append(snapshots, d.snapshot), false
		}
	}
	return snapshots
}
