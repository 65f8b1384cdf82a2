package monitor

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// withoutTwins takes out of OpenCL's devices those that a native backend reports, and
// keeps what only OpenCL knows of them for that backend's snapshots.
func (s *source) withoutTwins(devices []backend.Observation) []backend.Observation {
	m := s.monitor
	clear(m.openCL)
	// Until a slow backend has listed its devices, any of these may be one of them.
	if slices.ContainsFunc(m.sources, func(other *source) bool { return other != s && !other.listed && other.presence != backend.Down }) {
		return nil
	}
	return slices.DeleteFunc(devices, func(o backend.Observation) bool {
		twin := s.twinOf(&o.Identity)
		if twin != nil {
			m.openCL[twin.snapshot.ID] = slices.DeleteFunc(o.Readings, func(r device.Reading) bool {
				return r.Sensor < device.OpenCLAvailable || r.Sensor > device.OpenCLEstimatedFLOPS
			})
		}
		return twin != nil || m.unwantedName(o.ID) || m.unwantedName(o.PCIAddress)
	})
}

// takeOver gives a device that is new to its backend the verdict that it had while only OpenCL saw it, and ends it there.
func (d *tracked) takeOver() {
	if d.source.name == device.BackendOpenCL || !d.stored() {
		return
	}
	twin := d.source.twinOf(&d.snapshot.Identity)
	if twin == nil || twin.source.name != device.BackendOpenCL {
		return
	}
	twin.source.devices = slices.DeleteFunc(twin.source.devices, func(other *tracked) bool { return other == twin })
	delete(twin.source.byID, twin.snapshot.ID)
	if twin.snapshot.ID != d.snapshot.ID {
		d.source.monitor.settings.Record(state.DeviceChange{ID: twin.snapshot.ID, Forget: true})
	}
	twin.history.Touch()
	if memory, _ := twin.history.TakeMemory(); len(memory.Latches) > 0 || twin.snapshot.ID == d.snapshot.ID {
		d.history, d.announced, d.incident = health.Recall(memory), twin.announced, twin.incident
		d.history.Touch()
	}
}

// twinOf goes by the name only for a device with no address, as on a Mac.
func (s *source) twinOf(identity *device.Identity) *tracked {
	for _, other := range s.monitor.sources {
		for _, d := range other.devices {
			native := &d.snapshot.Identity
			_, taken := s.monitor.openCL[native.ID]
			sameName := identity.PCIAddress == "" && native.Kind == identity.Kind && native.Name == identity.Name && !taken
			if other != s && (native.Is(identity.ID) || native.Is(identity.PCIAddress) || sameName) {
				return d
			}
		}
	}
	return nil
}
