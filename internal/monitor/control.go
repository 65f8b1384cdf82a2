package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// ErrNoDevice means that a selector does not name exactly one device.
var ErrNoDevice = errors.New("there is no such device")

// Clear ends a device's latched faults, and returns its id. A device that has vanished is forgotten.
func (m *Monitor) Clear(_ context.Context, name string) (id string, err error) {
	id, err = m.clearFaults(name)
	if err == nil {
		m.Forget(id)
	}
	return id, err
}

func (m *Monitor) clearFaults(name string) (id string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	selected, err := m.selectOne(name)
	if err != nil {
		return "", err
	}
	d := m.find(selected.ID)
	delete(m.settings.Stored, d.snapshot.ID)
	d.history.Clear()
	m.pcie.endFaults(d.snapshot.PCIAddress)
	d.updateVerdict(state.DeviceChange{})
	return d.snapshot.ID, nil
}

// Select returns the snapshot of the one device that a selector names.
func (m *Monitor) Select(name string) (device.Snapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.selectOne(name)
}

func (m *Monitor) selectOne(name string) (device.Snapshot, error) {
	selected, err := inventory.Selector(name).Select(m.latestSnapshots())
	switch {
	case err != nil:
		return device.Snapshot{}, fmt.Errorf("%w: %w", ErrNoDevice, err)
	case len(selected) == 0:
		return device.Snapshot{}, fmt.Errorf("%w: %q", ErrNoDevice, name)
	case len(selected) > 1:
		return device.Snapshot{}, fmt.Errorf("%w: %q names %d devices, so give one id or index", ErrNoDevice, name, len(selected))
	}
	return *selected[0], nil
}

// RecordTest adds a test's result to a device's record, and returns the device's new snapshot. If clearing is true, the device's latched faults end.
func (m *Monitor) RecordTest(name string, result device.TestResult, clearing bool) (device.Snapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	selected, err := m.selectOne(name)
	if err != nil {
		return device.Snapshot{}, err
	}
	if selected.Parent != "" || (selected.Kind != device.KindGPU && selected.Kind != device.KindCPU) {
		return device.Snapshot{}, fmt.Errorf("%s has no record of tests: give a whole GPU", inventory.Label(&selected.Identity))
	}

	d := m.find(selected.ID)
	if clearing {
		d.history.ClearAfterTest()
		m.pcie.endFaults(d.snapshot.PCIAddress)
	}
	result.Time = time.Now()
	d.history.RecordTest(result)
	d.updateVerdict(state.DeviceChange{})
	return d.snapshot, nil
}

// RecordReset records that the device with an id or a PCI address has been reset. If replayed is true, that was before the collector started.
func (m *Monitor) RecordReset(name string, replayed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unclaimed = slices.DeleteFunc(m.unclaimed, func(u unclaimedError) bool { return u.DeviceID == name })
	d := m.find(name)
	if d == nil {
		m.pcie.endFaults(name)
		return
	}
	m.pcie.endFaults(d.snapshot.PCIAddress)
	if replayed {
		d.history.ReplayReset()
	} else {
		d.history.Reset()
	}
	d.updateVerdict(state.DeviceChange{})
}

// ExpectReset records that a reset of the device with an id or a PCI address is about to be attempted.
// Its faults end only if a later read shows the reset.
func (m *Monitor) ExpectReset(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if d := m.find(name); d != nil {
		d.history.ExpectReset()
	}
}
