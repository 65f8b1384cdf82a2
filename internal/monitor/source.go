package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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
	listed bool
	standing
	devices []*tracked
	byID    map[string]*tracked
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

// patience is how long it can take to get past a device that hangs, and to start a new probe.
func (s *source) patience() time.Duration {
	return s.monitor.settings.Timeout + max(2*s.monitor.settings.Interval, time.Second)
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
	m := s.monitor
	report.Devices = slices.DeleteFunc(report.Devices, func(o backend.Observation) bool { return !m.Wants(&o.Identity) })
	if m.settings.Tenants != nil {
		m.settings.Tenants.Describe(report.Devices)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s.setPresence(report.Presence, report.Problem)
	if s.name == device.BackendOpenCL {
		report.Devices = s.withoutTwins(report.Devices)
	}

	for i := range report.Devices {
		if o := &report.Devices[i]; (!o.Skipped && o.Outage.Reason == device.ReasonNone) || s.readAt.IsZero() {
			s.readAt = o.Time
		}
	}

	known := s.byID
	s.devices, s.byID = s.devices[:0], make(map[string]*tracked, len(report.Devices))
	var read []health.Sibling
	switched := false
	all := s.withRemembered(report)
	for i := range all {
		observation := &all[i]
		d := known[observation.ID]
		if d == nil || !d.snapshot.Started.Equal(observation.Started) {
			d = s.track(observation.Identity)
			d.takeOver()
		}
		delete(known, observation.ID)
		s.devices, s.byID[observation.ID] = append(s.devices, d), d
		if observation.Skipped {
			s.missed(d, observation.Time)
			continue
		}
		d.outage = observation.Outage
		if d.assess(observation); d.snapshot.Kind == device.KindGPU && d.snapshot.Parent == "" && d.outage.Reason == device.ReasonNone {
			read = append(read, health.Sibling{Snapshot: &d.snapshot, History: &d.history})
			switched = d.history.NoteMIG(observation.MIG) || switched
		}
	}
	if switched {
		s.excuseLinks()
	}
	m.settings.Assessor.Compare(read)
	for _, d := range s.devices {
		d.publish(state.DeviceChange{})
	}
	for _, d := range known {
		d.forget()
	}
	s.listed = s.listed || report.Complete || report.Problem.Reason != device.ReasonNone
	m.noteKnown()
	s.askedAt, s.awaited = time.Time{}, false
	m.release()
}

// withRemembered adds the devices that had failed before the collector started and
// are no longer there to say so. Restarting the collector mends nothing.
func (s *source) withRemembered(report backend.Report) []backend.Observation {
	all := report.Devices
	// What OpenCL does not list may be another backend's by now.
	if s.name == device.BackendOpenCL {
		return all
	}
	for _, kept := range s.monitor.settings.Remembered {
		identity := kept.Identity
		listed := slices.ContainsFunc(report.Devices, func(o backend.Observation) bool {
			return o.ID == identity.ID || (o.PCIAddress != "" && o.PCIAddress == identity.PCIAddress)
		})
		// Without an address it was only a stand-in for a GPU that had no name.
		if listed || identity.Backend != s.name || identity.PCIAddress == "" || !kept.Memory.Failed() || !s.monitor.Wants(&identity) {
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
	s.set(s.monitor.settings.Logger, s.name, presence, problem)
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
