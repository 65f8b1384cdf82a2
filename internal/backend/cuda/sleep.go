package cuda

import (
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

func powerFile(rootPath, address, name string) string {
	return host.ReadText(rootPath, pciDevices, address, "power", name)
}

// maySleep reports whether the kernel is allowed to suspend a card that is idle, as on a laptop.
func maySleep(rootPath, address string) bool {
	return powerFile(rootPath, address, "control") == "auto"
}

func asleep(rootPath, address string) bool {
	return powerFile(rootPath, address, "runtime_status") == "suspended"
}

// waitsForWaking holds a new probe back while every card is asleep, since starting NVML wakes them.
func (b *Backend) waitsForWaking() bool {
	cards := DriversCards(b.settings.RootPath)
	if len(cards) == 0 || slices.ContainsFunc(cards, func(address string) bool { return !asleep(b.settings.RootPath, address) }) {
		return false
	}
	b.presence, b.problem = backend.Down, backend.Outage{Reason: device.ReasonSuspended}
	b.startDue.Reset(b.settings.Interval)
	b.readIfWanted()
	return true
}

// leaveAsleep takes the GPUs that a read would wake out of a list of indexes.
func (b *Backend) leaveAsleep(indexes []int) []int {
	return slices.DeleteFunc(indexes, func(index int) bool {
		g := b.inventory.slots[index]
		if !g.maySleep || !asleep(b.settings.RootPath, g.identity.PCIAddress) {
			return false
		}
		g.record(&wire.Sample{Failure: wire.Failure{Reason: device.ReasonSuspended}}, time.Now())
		return true
	})
}
