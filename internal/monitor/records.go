package monitor

import (
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// maxAbsentGPUs limits the stored state of GPUs that have left the host. It is enough for all of a host's GPUs while their driver is absent.
const maxAbsentGPUs = 64

// isReplacement reports whether another card has taken over the id of a stored one, as it does if the id is a PCI address.
func isReplacement(stored, found *device.Identity) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	return found.ID == found.PCIAddress && (differ(stored.Serial, found.Serial) || differ(stored.Name, found.Name))
}

// forget drops the stored state of a device that its backend no longer reports, unless another backend reports it now.
// A GPU's record is kept, because the GPU may return.
func (d *trackedDevice) forget() {
	m, s := d.backend.monitor, &d.snapshot
	if !d.hasOwnVerdict() || m.find(s.ID) != nil {
		return
	}
	d.history.MarkChanged()
	persistent, _ := d.history.TakeChangedState()
	// A device with no name was only a placeholder.
	if s.Name == "" || latestEntry(&persistent.Record).IsZero() {
		m.settings.Record(state.DeviceChange{ID: s.ID, Forget: true})
		return
	}
	kept := state.Device{Identity: s.Identity, Health: persistent.AfterReboot()}
	m.settings.Stored[s.ID] = kept
	m.settings.Record(state.DeviceChange{ID: s.ID, State: &kept})
	m.limitAbsentGPUs()
}

// limitAbsentGPUs drops the absent GPUs that have the oldest records.
func (m *Monitor) limitAbsentGPUs() {
	var absent []state.Device
	for id, stored := range m.settings.Stored {
		if stored.Identity.Kind == device.KindGPU && m.find(id) == nil {
			absent = append(absent, stored)
		}
	}
	slices.SortFunc(absent, func(a, b state.Device) int {
		return latestEntry(&b.Health.Record).Compare(latestEntry(&a.Health.Record))
	})
	for _, stored := range absent[min(len(absent), maxAbsentGPUs):] {
		delete(m.settings.Stored, stored.Identity.ID)
		m.settings.Record(state.DeviceChange{ID: stored.Identity.ID, Forget: true})
	}
}

// latestEntry returns the time of a record's latest failure or test, or the zero time.
func latestEntry(record *device.Record) time.Time {
	times := []time.Time{{}}
	for _, failure := range record.Failures {
		times = append(times, failure.Time)
	}
	for _, passed := range record.PassedTests {
		times = append(times, passed.Time)
	}
	if record.FailedTest != nil {
		times = append(times, record.FailedTest.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
