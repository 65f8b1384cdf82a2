package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// Latest returns every device's latest snapshot, taken or not, and the state of each backend.
func (m *Monitor) Latest() Collection {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Collection{Snapshots: m.appendLatest(nil), Backends: m.backendStates()}
}

func (m *Monitor) appendLatest(snapshots []device.Snapshot) []device.Snapshot {
	for _, s := range m.sources {
		for _, d := range s.devices {
			if !d.snapshot.Time.IsZero() {
				snapshots = append(snapshots, d.snapshot)
			}
		}
	}
	return snapshots
}

func (m *Monitor) backendStates() (states []BackendState) {
	for _, s := range m.sources {
		states = s.appendTo(states, s.name)
	}
	return m.kubelet.appendTo(standing{presence: m.kernel}.appendTo(states, device.BackendKernelLog), device.BackendKubelet)
}

// Verdicts signals after a verdict has changed.
func (m *Monitor) Verdicts() <-chan struct{} { return m.verdicts }

// find returns the device whose verdict a name stands for, which for a MIG instance is its GPU.
func (m *Monitor) find(name string) *tracked {
	for _, s := range m.sources {
		for _, d := range s.devices {
			if d.snapshot.Is(name) {
				return cmp.Or(d.parent(), d)
			}
		}
	}
	return nil
}

// ErrNoDevice says that no device has an id.
var ErrNoDevice = errors.New("there is no such device")

// Clear ends a device's latched faults, and returns its id. One that has vanished is forgotten.
func (m *Monitor) Clear(ctx context.Context, name string) (id string, err error) {
	m.mu.Lock()
	d := m.find(name)
	if d == nil {
		m.mu.Unlock()
		return "", fmt.Errorf("%w: %q", ErrNoDevice, name)
	}
	id, vanished := d.snapshot.ID, d.outage.Reason == device.ReasonVanished
	delete(m.settings.Remembered, id)
	d.history.Clear()
	d.rejudge(state.DeviceChange{})
	m.mu.Unlock()
	if vanished {
		err = m.eachHolder(func(h backend.Holder) error { return h.Forget(ctx, id) })
	}
	return id, err
}

// NoteReset takes evidence that a device has been reset.
func (m *Monitor) NoteReset(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if d := m.find(name); d != nil {
		d.history.Reset()
		d.rejudge(state.DeviceChange{})
	}
}

func (m *Monitor) eachHolder(do func(backend.Holder) error) error {
	var errs []error
	for _, s := range m.sources {
		if holder, ok := s.backend.(backend.Holder); ok {
			errs = append(errs, do(holder))
		}
	}
	return errors.Join(errs...)
}

// Pause lets go of the GPUs, until Resume or for a time.
func (m *Monitor) Pause(ctx context.Context, who backend.Pauser, lasts time.Duration) error {
	return m.eachHolder(func(h backend.Holder) error { return h.Pause(ctx, who, lasts) })
}

// Resume ends a pause.
func (m *Monitor) Resume(ctx context.Context, who backend.Pauser) error {
	return m.eachHolder(func(h backend.Holder) error { return h.Resume(ctx, who) })
}

// Occupants returns the pids on each GPU that could be asked, by the GPU's id.
func (m *Monitor) Occupants(ctx context.Context) (map[string][]int32, error) {
	all := map[string][]int32{}
	return all, m.eachHolder(func(h backend.Holder) error {
		occupants, err := h.Occupants(ctx)
		maps.Copy(all, occupants)
		return err
	})
}
