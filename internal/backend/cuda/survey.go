package cuda

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// startSurvey compares the PCI bus with the driver's list, on a goroutine of its
// own: the kernel module's files can block as its library does.
func (b *Backend) startSurvey(ctx context.Context) {
	if b.surveying {
		return
	}
	b.surveyDue, b.surveying = false, true
	var known []string
	for _, g := range b.inventory.all() {
		if g.identified {
			known = append(known, g.identity.PCIAddress)
		}
	}
	go func() {
		faults, cards := map[string]string{}, listCards(b.settings.RootPath)
		for _, c := range cards {
			if slices.Contains(known, c.address) {
				continue
			}
			// A GPU that gave no address could be any of them.
			if fault := c.fault(b.settings.RootPath, cards); fault != "" && !slices.Contains(known, "") {
				faults[c.address] = fault
			}
		}
		_ = b.commands.Do(ctx, func() { // It fails only at shutdown.
			b.surveying = false
			if !b.surveyDue && b.inventory.takeSurvey(faults) {
				b.readEarly()
			}
		})
	}()
}

// takeSurvey reports whether the cards that are at fault, by their addresses, are any news.
func (inv *inventory) takeSurvey(faults map[string]string) (news bool) {
	news, inv.unlisted = len(inv.unlisted) > 0, nil
	var nameless []*gpu
	for _, g := range inv.slots {
		if !g.identified && g.troubled() {
			nameless = append(nameless, g)
		}
	}
	now := time.Now()
	for _, address := range slices.Sorted(maps.Keys(faults)) {
		switch {
		case len(nameless) == 0:
			g := placeholder(address, -1)
			g.identity.PCIAddress = address
			g.fail(wire.Failure{Reason: device.ReasonVanished, Detail: faults[address]}, now, now)
			inv.unlisted, news = append(inv.unlisted, g), true
		case len(nameless) == 1 && len(faults) == 1:
			// The GPU that the driver lists and cannot name is this card, so the kernel's errors can find it.
			nameless[0].identity.PCIAddress, news = address, true
		}
	}
	return news
}
