package monitor

import (
	"maps"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// maxUnclaimed is far more than a real host needs. It limits the devices and the memory that a file of invented records can cause.
const maxUnclaimed = 256

// unclaimedError is an error of a device that no backend has listed. Its event has been sent already.
type unclaimedError struct {
	health.CountedError
	// device is what the kernel log shows of the device. It may be zero.
	device device.Identity
}

// keepUnclaimed keeps an error until its device is listed, if that can still happen.
func (m *Monitor) keepUnclaimed(u unclaimedError) {
	same := func(kept unclaimedError) bool {
		return kept.DeviceID == u.DeviceID && kept.Code == u.Code && kept.Replayed == u.Replayed && kept.Fatal == u.Fatal
	}
	switch {
	case u.Ended, !u.AffectsVerdict() && u.device.Kind != device.KindSwitch:
	case len(m.unclaimed) >= maxUnclaimed, slices.ContainsFunc(m.unclaimed, same):
	case !m.allListed(), m.addDeviceOf(&u), u.Replayed && (health.ShowsAbsence(u.Code) || m.hasGPUWithoutAddress()):
		// The comparison with the PCI bus may still list an absent card, or give its address to a GPU that does not answer.
		m.unclaimed = append(m.unclaimed, u)
	}
}

func (m *Monitor) hasGPUWithoutAddress() bool {
	for d := range m.devices {
		if s := &d.snapshot; s.Kind == device.KindGPU && s.PCIAddress == "" && s.Availability != device.AvailabilityOnline {
			return true
		}
	}
	return false
}

// OnlyCard implements [kernellog.Sink]. The bus also shows the cards that the configuration excludes.
func (m *Monitor) OnlyCard(vendor string) string {
	addresses := map[string]bool{}
	for _, card := range inventory.CardsOf(m.settings.Root, vendor) {
		addresses[card.Address()] = true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for d := range m.devices {
		if s := &d.snapshot; s.Kind == device.KindGPU && s.Vendor == vendor && s.PCIAddress != "" {
			addresses[s.PCIAddress] = true
		}
	}
	if len(addresses) != 1 {
		return ""
	}
	return slices.Collect(maps.Keys(addresses))[0]
}

// addDeviceOf has a backend report the device of an error, if the error shows that there is such a device. It reports whether it does.
func (m *Monitor) addDeviceOf(u *unclaimedError) bool {
	for i, b := range m.backends {
		if !slices.Contains(b.description.Kinds, u.device.Kind) || !slices.Contains(b.description.Vendors, u.device.Vendor) || len(b.devices) >= maxUnclaimed {
			continue
		}
		if adopter, ok := m.settings.Backends[i].Backend.(backend.Adopter); ok {
			adopter.Adopt(u.device.PCIAddress)
			m.ReadNow(b.description.Name)
			return true
		}
		if health.ShowsAbsence(u.Code) && u.State == device.StateFailed && b.couldNotStart(u.device.PCIAddress) {
			identity := u.device
			identity.Backend = b.description.Name
			m.AddFailed(identity, health.ErrorText(u.Code, u.Meaning))
			return true
		}
	}
	return false
}

// couldNotStart reports whether a card that the backend does not list is still out of service. A card that has
// a driver may have been repaired and be hidden from the collector, unless that driver has no device or cannot start.
func (b *trackedBackend) couldNotStart(address string) bool {
	driver := inventory.PCIDeviceAt(b.monitor.settings.Root, address).Driver()
	listsNothing := slices.Contains([]device.Reason{device.ReasonVanished, device.ReasonLost, device.ReasonAccessLost, device.ReasonDriverAbsent}, b.state.Problem)
	return driver == "" || (driver == b.description.ResettableDriver && listsNothing)
}

// claimErrors gives a device the errors that came before it was listed.
func (m *Monitor) claimErrors(identity *device.Identity, history *health.History) {
	m.unclaimed = slices.DeleteFunc(m.unclaimed, func(u unclaimedError) bool {
		if !strings.EqualFold(u.DeviceID, identity.PCIAddress) {
			return false
		}
		u.DeviceID = identity.ID
		m.settings.Assessor.RecordError(&u.CountedError, history)
		history.EndContainmentWait()
		return true
	})
}
