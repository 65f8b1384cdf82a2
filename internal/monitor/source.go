package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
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

	// listed is true once the backend has said what devices it has, or why it cannot.
	listed   bool
	presence backend.Presence
	problem  backend.Outage
	devices  []*tracked
	byID     map[string]*tracked
}

// ask asks for a read. A backend that is still busy with the last is not waited for.
func (s *source) ask(now time.Time) {
	if s.awaited = s.askedAt.IsZero(); s.awaited {
		s.askedAt = now
		signal(s.due)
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
	d.assess(&backend.Observation{Identity: d.snapshot.Identity, Time: now, Outage: outage})
	d.publish(state.DeviceChange{})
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
	var read []health.Sibling
	all := s.withRemembered(report)
	for i := range all {
		observation := &all[i]
		d := known[observation.ID]
		if d == nil || !d.snapshot.Started.Equal(observation.Started) {
			d = s.track(observation.Identity)
		}
		delete(known, observation.ID)
		s.devices, s.byID[observation.ID] = append(s.devices, d), d
		if observation.Skipped {
			s.missed(d, observation.Time)
			continue
		}
		d.outage = observation.Outage
		if d.assess(observation); d.snapshot.Kind == device.KindGPU && d.outage.Reason == device.ReasonNone {
			read = append(read, health.Sibling{Snapshot: &d.snapshot, History: &d.history})
		}
	}
	s.monitor.settings.Assessor.Compare(read)
	for _, d := range s.devices {
		d.publish(state.DeviceChange{})
	}
	for _, d := range known {
		d.forget()
	}
	s.listed = s.listed || report.Complete || report.Problem.Reason != device.ReasonNone
	s.monitor.noteKnown()
	s.askedAt, s.awaited = time.Time{}, false
	s.monitor.release()
}

// withRemembered adds the devices that had failed before the collector started and
// are no longer there to say so. Restarting the collector mends nothing.
func (s *source) withRemembered(report backend.Report) []backend.Observation {
	all := report.Devices
	for _, kept := range s.monitor.settings.Remembered {
		identity := kept.Identity
		listed := slices.ContainsFunc(report.Devices, func(o backend.Observation) bool {
			return o.ID == identity.ID || (o.PCIAddress != "" && o.PCIAddress == identity.PCIAddress)
		})
		// Without an address it was only a stand-in for a GPU that had no name.
		if listed || identity.Backend != s.name || identity.PCIAddress == "" || !kept.Memory.Failed() {
			continue
		}
		observation := backend.Observation{Identity: identity, Time: time.Now(), Outage: report.Problem}
		if report.Complete {
			observation.Outage = backend.Outage{Reason: device.ReasonVanished, Detail: "it had failed, and the driver no longer lists it"}
		}
		observation.Skipped = observation.Outage.Reason == device.ReasonNone
		all = append(all, observation)
	}
	return all
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (s *source) setPresence(presence backend.Presence, problem backend.Outage) {
	logger, name := s.monitor.settings.Logger, zap.Stringer("backend", s.name)
	switch {
	case problem.Reason == device.ReasonPaused, problem.Reason == device.ReasonSuspended:
	case presence == backend.Down && (s.presence != presence || s.problem.Reason != problem.Reason):
		logger.Warn("A backend cannot see its devices, and will keep trying", name, zap.String("problem", problem.Detail))
	case presence == backend.Up && s.presence == backend.Down:
		logger.Info("A backend sees its devices again", name)
	}
	s.presence, s.problem = presence, problem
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
