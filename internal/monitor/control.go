package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// ErrNoDevice means that a selector does not name exactly one device.
var ErrNoDevice = errors.New("there is no such device")

// Clear ends a device's latched faults, and returns its id. A device that has vanished is forgotten.
func (m *Monitor) Clear(_ context.Context, name string) (id string, err error) {
	id, err = m.clearFaults(inventory.Selector(name))
	if err == nil {
		m.Forget(id)
	}
	return id, err
}

func (m *Monitor) clearFaults(selector inventory.Selector) (id string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	selected, err := selector.Select(m.latestSnapshots())
	switch {
	case err != nil:
		return "", fmt.Errorf("%w: %w", ErrNoDevice, err)
	case len(selected) == 0:
		return "", fmt.Errorf("%w: %q", ErrNoDevice, selector)
	case len(selected) > 1:
		return "", fmt.Errorf("%w: %q names %d devices, so give one id or index", ErrNoDevice, selector, len(selected))
	}
	d := m.find(selected[0].ID)
	delete(m.settings.Stored, d.snapshot.ID)
	d.history.Clear()
	m.pcie.endFaults(d.snapshot.PCIAddress)
	d.updateVerdict(state.DeviceChange{})
	return d.snapshot.ID, nil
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
