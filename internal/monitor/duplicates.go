package monitor

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

func (b *trackedBackend) isGeneric() bool { return b.description.Priority == backend.PriorityGeneric }

// withoutDuplicates removes from a generic backend's devices those that a native
// backend reports. It keeps their extra readings for that backend's snapshots.
func (b *trackedBackend) withoutDuplicates(observations []health.Observation) []health.Observation {
	m := b.monitor
	previous := m.extraReadings
	m.extraReadings = map[string]device.Readings{}
	// Until a slow backend has listed its devices, any of these may be one of them.
	if slices.ContainsFunc(m.backends, func(other *trackedBackend) bool { return other != b && other.isStarting() }) {
		return nil
	}
	filter := m.settings.Runner.Filter
	return slices.DeleteFunc(observations, func(o health.Observation) bool {
		native := b.duplicateOf(&o.Identity)
		if native == nil {
			return filter.Excludes(o.ID) || filter.Excludes(o.PCIAddress)
		}
		extra := previous[native.snapshot.ID]
		if !o.Time.IsZero() {
			extra = slices.DeleteFunc(o.Readings, func(r device.Reading) bool { return !slices.Contains(b.description.ExtraSensors, r.Sensor) })
		}
		m.extraReadings[native.snapshot.ID] = extra
		return true
	})
}

// takeOverFromGeneric is called for a device that is new to its backend. If only a generic
// backend reported it until now, the device moves from there with its verdict.
func (d *trackedDevice) takeOverFromGeneric() {
	if d.backend.isGeneric() || !d.hasOwnVerdict() {
		return
	}
	former := d.backend.duplicateOf(&d.snapshot.Identity)
	if former == nil || !former.backend.isGeneric() {
		return
	}
	former.backend.devices = slices.DeleteFunc(former.backend.devices, func(other *trackedDevice) bool { return other == former })
	delete(former.backend.byID, former.snapshot.ID)
	sameID := former.snapshot.ID == d.snapshot.ID
	if !sameID {
		d.backend.monitor.settings.Record(state.DeviceChange{ID: former.snapshot.ID, Forget: true})
	}
	former.history.MarkChanged()
	if persistent, _ := former.history.TakeChangedState(); len(persistent.Latches) > 0 || sameID {
		d.history = health.Restore(persistent)
		d.history.MarkChanged()
		d.announced = former.announced
		d.incident = former.incident
	}
}

// duplicateOf returns the same device as another backend reports it, or nil.
func (b *trackedBackend) duplicateOf(identity *device.Identity) *trackedDevice {
	for d := range b.monitor.devices {
		other := &d.snapshot.Identity
		// Two devices of one model must not both be matched to the first by name.
		_, matched := b.monitor.extraReadings[other.ID]
		if d.backend != b && (inventory.SameDevice(other, identity) || (!matched && inventory.MayBeSameDevice(other, identity))) {
			return d
		}
	}
	return nil
}
