package monitor

import (
	"context"
	"crypto/rand"
	"maps"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// trackedDevice is one device. The monitor's lock guards it.
type trackedDevice struct {
	backend  *trackedBackend
	history  health.History
	snapshot device.Snapshot
	// untaken is true until the snapshot is taken for export.
	untaken bool
	// outage is the one in the last observation, and readSinceCollection is true if that is recent.
	outage              health.Outage
	readSinceCollection bool
	// announced is the verdict of the last event, and incident is that event's incident id.
	announced device.Fault
	incident  string

	pcie pciePlace
}

func (b *trackedBackend) newDevice(identity device.Identity) *trackedDevice {
	stored := b.monitor.settings.Stored[identity.ID]
	if stored.Identity.PCIAddress != identity.PCIAddress && identity.PCIAddress != "" {
		stored.Health.ForgetSlot()
	}
	if isReplacement(&stored.Identity, &identity) {
		stored.Health.Record = device.Record{}
		stored.Health.FailedAt = time.Time{}
	}
	fatalCounts := map[string]uint64{}
	maps.Copy(fatalCounts, stored.FatalPCIeCounts)
	return &trackedDevice{
		backend: b, snapshot: device.Snapshot{Identity: identity},
		history: health.Restore(stored.Health), announced: stored.Announced, incident: stored.Incident,
		pcie: pciePlace{fatalCounts: fatalCounts},
	}
}

// parent returns nil unless the device is a MIG instance.
func (d *trackedDevice) parent() *trackedDevice { return d.backend.byID[d.snapshot.Parent] }

// instances returns the device's MIG instances.
func (d *trackedDevice) instances() []*trackedDevice {
	var instances []*trackedDevice
	for _, other := range d.backend.devices {
		if other.snapshot.Parent == d.snapshot.ID {
			instances = append(instances, other)
		}
	}
	return instances
}

// hasOwnVerdict is false for processes and MIG instances, which have no events and no stored state.
func (d *trackedDevice) hasOwnVerdict() bool {
	return d.snapshot.Kind != device.KindProcess && d.snapshot.Parent == ""
}

// attribute adds to an error whose work it affected.
func (d *trackedDevice) attribute(err *device.Error) {
	if resolver := d.backend.monitor.settings.Workloads; resolver != nil {
		snapshots := []*device.Snapshot{&d.snapshot}
		for _, instance := range d.instances() {
			snapshots = append(snapshots, &instance.snapshot)
		}
		resolver.Attribute(err, snapshots)
	}
}

func (d *trackedDevice) assess(observation *health.Observation) {
	m := d.backend.monitor
	d.untaken = true
	if parent := d.parent(); parent != nil {
		d.snapshot = m.settings.Assessor.AssessInstance(observation, &d.history, &parent.snapshot)
		return
	}
	if observation.Outage.Reason == device.ReasonNone && !d.backend.isGeneric() {
		observation.Readings = append(observation.Readings, m.extraReadings[observation.ID]...)
	}
	m.claimErrors(&observation.Identity, &d.history)
	if m.kernelLog.Up && observation.Kind != device.KindProcess {
		observation.ReportsErrors = true
	}
	mayHaveMoved := d.snapshot.Availability != device.AvailabilityOnline || d.snapshot.PCIAddress != observation.PCIAddress
	d.snapshot = m.settings.Assessor.Assess(observation, &d.history)
	if (d.pcie.path == nil || mayHaveMoved) && observation.PCIAddress != "" {
		d.locate()
	}
}

// updateVerdict is called when the history has changed between
// reads. If the verdict changes, it asks for a read so that the metrics follow.
func (d *trackedDevice) updateVerdict(change state.DeviceChange) {
	if m := d.backend.monitor; !d.snapshot.Time.IsZero() {
		before, now := d.snapshot.Fault, time.Now()
		m.settings.Assessor.UpdateVerdict(&d.snapshot, &d.history, now)
		if d.snapshot.Fault != before {
			for _, instance := range d.instances() {
				m.settings.Assessor.UpdateInstanceVerdict(&instance.snapshot, &instance.history, &d.snapshot, now)
			}
			m.ReadNow(d.backend.description.Name)
		}
	}
	d.publish(change)
}

// publish stores the device's state and sends its new events, as one step.
func (d *trackedDevice) publish(change state.DeviceChange) {
	if !d.hasOwnVerdict() {
		return
	}
	m := d.backend.monitor
	findings := d.history.TakeFindings()
	for _, counted := range findings.Errors {
		d.attribute(&counted.Error)
		change.Events = append(change.Events, &event.Event{Error: &counted.Error, Count: counted.Count, DeviceLabel: d.label()})
	}
	for _, anomaly := range findings.Anomalies {
		anomaly.Incident = rand.Text()
		e := &event.Event{Anomaly: &anomaly, DeviceLabel: d.label()}
		if anomaly.Deviation == device.DeviationSuspectedStall {
			go d.confirmStall(m.running, e)
		} else {
			change.Events = append(change.Events, e)
		}
	}
	if e := d.verdictEvent(); e != nil {
		change.Events = append(change.Events, e)
		d.history.MarkChanged()
	}
	if persistent, changed := d.history.TakeChangedState(); changed {
		change.ID = d.snapshot.ID
		change.State = &state.Device{
			Identity: d.snapshot.Identity, Health: persistent, Announced: d.announced, Incident: d.incident, FatalPCIeCounts: maps.Clone(d.pcie.fatalCounts),
		}
	}
	if change.State != nil || len(change.Events) > 0 || change.KernelLog != 0 {
		m.settings.Record(change)
	}
}

func (d *trackedDevice) label() string { return inventory.Label(&d.snapshot.Identity) }

// verdictEvent returns an event if the verdict has changed. A first verdict of ok has none.
func (d *trackedDevice) verdictEvent() *event.Event {
	if d.snapshot.Time.IsZero() {
		return nil
	}
	before, after := d.announced, d.snapshot.Fault
	d.announced = after
	// A verdict that is the same as before a restart has no event, but restarts and recovery must still act on it.
	if after != before {
		signal(d.backend.monitor.verdicts)
	}
	if after.Reason == before.Reason && (after.Reason == device.ReasonNone || (after.State == before.State && after.Action == before.Action)) {
		return nil
	}
	if before.Reason == device.ReasonNone {
		d.incident = rand.Text()
	}
	message := d.snapshot.Message
	if after.Reason == device.ReasonNone {
		message = d.history.RecoveryCause()
	}
	return &event.Event{
		State:       &device.StateChange{Device: d.snapshot.Identity, Previous: before.State, Fault: after, Message: message, Incident: d.incident},
		DeviceLabel: d.label(),
	}
}

// confirmStall sends the event of a suspected stall only if the GPU has a process.
func (d *trackedDevice) confirmStall(ctx context.Context, e *event.Event) {
	m := d.backend.monitor
	occupants, _ := m.Occupants(ctx) // It fails only at shutdown.
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(occupants[e.Anomaly.DeviceID]) == 0 {
		d.history.CancelSuspectedStall()
		return
	}
	m.settings.Record(state.DeviceChange{Events: []*event.Event{e}})
}
