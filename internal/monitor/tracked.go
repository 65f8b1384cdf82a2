package monitor

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// tracked is one device. The monitor's lock guards it.
type tracked struct {
	source   *source
	history  health.History
	snapshot device.Snapshot
	// news is true until the snapshot is taken.
	news bool
	// outage is the last that the backend gave.
	outage backend.Outage

	// announced is the verdict that the last event told of, and incident is its episode.
	announced device.Fault
	incident  string
}

func (s *source) track(identity device.Identity) *tracked {
	kept := s.monitor.settings.Remembered[identity.ID]
	return &tracked{
		source: s, snapshot: device.Snapshot{Identity: identity},
		history: health.Recall(kept.Memory), announced: kept.Announced, incident: kept.Incident,
	}
}

// parent is nil unless the device is a MIG instance.
func (d *tracked) parent() *tracked { return d.source.byID[d.snapshot.Parent] }

// family is the device and its MIG instances.
func (d *tracked) family() []*tracked {
	family := []*tracked{d}
	for _, other := range d.source.devices {
		if other.snapshot.Parent == d.snapshot.ID {
			family = append(family, other)
		}
	}
	return family
}

// stored reports whether the device has a verdict of its own, with events and a memory.
func (d *tracked) stored() bool {
	return d.snapshot.Kind != device.KindProcess && d.snapshot.Parent == ""
}

// attribute says whose work an error of the device hit.
func (d *tracked) attribute(err *device.Error) {
	if tenants := d.source.monitor.settings.Tenants; tenants != nil {
		var snapshots []*device.Snapshot
		for _, member := range d.family() {
			snapshots = append(snapshots, &member.snapshot)
		}
		tenants.Attribute(err, snapshots)
	}
}

func (d *tracked) assess(observation *backend.Observation) {
	m := d.source.monitor
	if parent := d.parent(); parent != nil {
		d.snapshot, d.news = m.settings.Assessor.AssessInstance(observation, &d.history, &parent.snapshot), true
		return
	}
	if observation.Outage.Reason == device.ReasonNone && d.source.name != device.BackendOpenCL {
		observation.Readings = append(observation.Readings, m.openCL[observation.ID]...)
	}
	m.claim(&observation.Identity, &d.history)
	observation.Announces = observation.Announces || (m.kernel == backend.Up && observation.Kind != device.KindProcess)
	d.snapshot, d.news = m.settings.Assessor.Assess(observation, &d.history), true
}

// rejudge gives a verdict at once when the history has changed between reads,
// and asks for a read so that the metrics follow.
func (d *tracked) rejudge(change state.DeviceChange) {
	if !d.snapshot.Time.IsZero() {
		before, assessor, now := d.snapshot.Fault, d.source.monitor.settings.Assessor, time.Now()
		if assessor.Judge(&d.snapshot, &d.history, now); d.snapshot.Fault != before {
			for _, instance := range d.family()[1:] {
				assessor.JudgeInstance(&instance.snapshot, &instance.history, &d.snapshot, now)
			}
			signal(d.source.due)
		}
	}
	d.publish(change)
}

// publish records, as one step, all that is new about the device.
func (d *tracked) publish(change state.DeviceChange) {
	if !d.stored() {
		return
	}
	found := d.history.TakeFindings()
	for _, o := range found.Errors {
		d.attribute(&o.Error)
		change.Events = append(change.Events, &event.Event{Error: &o.Error, Count: o.Count})
	}
	for _, anomaly := range found.Anomalies {
		if anomaly.Incident = rand.Text(); anomaly.Deviation == device.DeviationSuspectedStall {
			go d.confirmStall(d.source.monitor.running, &anomaly)
		} else {
			change.Events = append(change.Events, &event.Event{Anomaly: &anomaly})
		}
	}
	if announcement := d.announce(); announcement != nil {
		change.Events = append(change.Events, announcement)
		d.history.Touch()
	}
	if memory, changed := d.history.TakeMemory(); changed {
		change.ID, change.Kept = d.snapshot.ID, &state.Device{Identity: d.snapshot.Identity, Memory: memory, Announced: d.announced, Incident: d.incident}
	}
	if change.Kept != nil || len(change.Events) > 0 || change.KernelLog != 0 {
		d.source.monitor.settings.Record(change)
	}
}

// announce returns an event if the verdict has changed. A first verdict of ok is no news.
func (d *tracked) announce() *event.Event {
	before, after := d.announced, d.snapshot.Fault
	if d.snapshot.Time.IsZero() {
		return nil
	}
	// One that is the same as before a restart is no event, but is new to those who act on it.
	if d.announced = after; after != before {
		signal(d.source.monitor.verdicts)
	}
	if after.Reason == before.Reason && (after.Reason == device.ReasonNone || (after.State == before.State && after.Action == before.Action)) {
		return nil
	}
	if before.Reason == device.ReasonNone {
		d.incident = rand.Text()
	}
	return &event.Event{State: &device.StateChange{
		Device: d.snapshot.Identity, Previous: before.State, Fault: after, Message: d.snapshot.Message, Incident: d.incident,
	}}
}

// confirmStall announces a suspected stall if the GPU has a process.
func (d *tracked) confirmStall(ctx context.Context, anomaly *device.Anomaly) {
	m := d.source.monitor
	occupants, _ := m.Occupants(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(occupants[anomaly.DeviceID]) == 0 {
		d.history.DismissStall()
		return
	}
	m.settings.Record(state.DeviceChange{Events: []*event.Event{{Anomaly: anomaly}}})
}

// forget drops what is stored of a device that its backend no longer reports.
func (d *tracked) forget() {
	// A native backend may have taken it over from OpenCL.
	if d.stored() && d.source.monitor.find(d.snapshot.ID) == nil {
		d.source.monitor.settings.Record(state.DeviceChange{ID: d.snapshot.ID, Forget: true})
	}
}
