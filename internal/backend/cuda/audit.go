package cuda

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

var (
	minorLine    = regexp.MustCompile(`(?m)^Device Minor:\s*(\d+)`)
	excludedLine = regexp.MustCompile(`(?m)^GPU Excluded:\s*Yes`)
)

// ExpectedCount implements [backend.CountingAuditor].
func (b *Backend) ExpectedCount() int { return b.config.ExpectedCount }

// MissingDevice implements [backend.CountingAuditor].
func (*Backend) MissingDevice(n int) device.Identity {
	return placeholder(fmt.Sprint("nvidia-missing-", n), -1)
}

// UnlistedCards implements [backend.Auditor]. A card that may only be hidden from
// this process, as in a container that has some of the GPUs, is not a fault.
func (b *Backend) UnlistedCards(known []string, hidden int) []health.Observation {
	cards := inventory.NVIDIAGPUs(b.settings.Root)
	var unbound, unlisted []health.Observation
	for _, card := range cards {
		switch {
		case slices.Contains(known, card.Address()):
		case card.Driver() == "":
			if card.LacksDriver(cards) {
				unbound = append(unbound, vanished(card, inventory.NoDriverDetail))
			}
		case b.mayOpen(card):
			unlisted = append(unlisted, vanished(card, "the kernel module has the card, and NVML does not list it"))
		default:
			hidden--
		}
	}
	if hidden > 0 {
		// NVML refuses access to more GPUs than their device files explain, so it may list these after all.
		return unbound
	}
	return append(unbound, unlisted...)
}

// mayOpen reports whether the kernel module offers a card, and this process has access to its device file.
func (b *Backend) mayOpen(card inventory.PCIDevice) bool {
	information := host.ReadText(b.settings.Root.Path("proc/driver/nvidia/gpus", card.Address(), "information"))
	minor := minorLine.FindStringSubmatch(information)
	return minor != nil && !excludedLine.MatchString(information) && hasAccess(b.settings.Root.Path("dev/nvidia"+minor[1]))
}

func vanished(card inventory.PCIDevice, detail string) health.Observation {
	identity := placeholder(card.Address(), -1)
	identity.PCIAddress = card.Address()
	return health.Observation{Identity: identity, Outage: health.Outage{Reason: device.ReasonVanished, Detail: detail}}
}
