package drm

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// UnlistedCards implements [backend.Auditor].
func (b *Backend) UnlistedCards(known []string, _ int) []health.Observation {
	var unbound []health.Observation
	for _, vendor := range Description.Vendors {
		cards := inventory.CardsOf(b.settings.Root, vendor)
		unknown := slices.DeleteFunc(slices.Clone(cards), func(card inventory.PCIDevice) bool { return slices.Contains(known, card.Address()) })
		// The driver starts its cards in turn. While it has one that is not listed yet, the rest may still be waiting.
		if slices.ContainsFunc(unknown, func(card inventory.PCIDevice) bool { return card.Driver() != "" }) {
			continue
		}
		for _, card := range unknown {
			if card.LacksDriver(cards) {
				unbound = append(unbound, health.Observation{
					Identity: device.Identity{ID: card.Address(), Kind: device.KindGPU, Backend: device.BackendDRM, Vendor: vendor, PCIAddress: card.Address(), Index: -1},
					Outage:   health.Outage{Reason: device.ReasonVanished, Detail: inventory.NoDriverDetail},
				})
			}
		}
	}
	return unbound
}
