package cuda

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// inventory matches the driver's numbering, which can change with each probe, to
// the GPUs, which are known by their UUIDs.
type inventory struct {
	// slots holds the GPU last seen at each NVML index.
	slots []*gpu
	// unplaced holds the known GPUs that have no index now.
	unplaced []*gpu
	// unlisted holds the cards that the bus has and the driver does not list, by their PCI addresses.
	unlisted []*gpu
	// missing stands in for the expected GPUs that have never been seen.
	missing []*gpu
}

func emptySlot(index int) *gpu { return placeholder(fmt.Sprint("nvidia-", index), index) }

func (inv *inventory) all() []*gpu {
	return slices.Concat(inv.slots, inv.unplaced, inv.unlisted, inv.missing)
}

func (inv *inventory) find(id string) *gpu {
	for _, g := range inv.all() {
		if g.identified && g.identity.ID == id {
			return g
		}
	}
	return nil
}

// enumerate takes a new probe's count. Another count means another numbering.
func (inv *inventory) enumerate(count int) {
	if count == len(inv.slots) {
		return
	}
	for index := range inv.slots {
		inv.vacate(index)
	}
	inv.slots = make([]*gpu, count)
	for index := range inv.slots {
		inv.slots[index] = emptySlot(index)
	}
}

func (inv *inventory) vacate(index int) {
	if g := inv.slots[index]; g.identified {
		inv.unplaced = append(inv.unplaced, g)
	}
	inv.slots[index] = emptySlot(index)
}

// identify takes the probe's word for which GPU is at an index.
func (inv *inventory) identify(attached *wire.Attached) {
	index := attached.Identity.Index
	g := cmp.Or(inv.find(attached.Identity.ID), &gpu{identified: true})
	if former := slices.Index(inv.slots, g); former >= 0 {
		inv.vacate(former)
	}
	inv.vacate(index)
	inv.unplaced = slices.DeleteFunc(inv.unplaced, func(other *gpu) bool { return other == g })
	inv.slots[index] = g

	g.identity, g.quarantined, g.patient = attached.Identity, false, false
	g.announces = attached.Alerts
	inv.unlisted = slices.DeleteFunc(inv.unlisted, func(card *gpu) bool { return card.identity.ID == g.identity.PCIAddress })
}

// readable returns the indexes that the long-lived probe may read.
func (inv *inventory) readable() []int {
	indexes := make([]int, 0, len(inv.slots))
	for index, g := range inv.slots {
		if !g.quarantined && !g.hidden && !g.excluded {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// asked reports whether the driver has been asked about every GPU that it lists.
func (inv *inventory) asked() bool {
	return !slices.ContainsFunc(inv.slots, func(g *gpu) bool { return !g.identified && !g.hidden && !g.troubled() })
}

func (inv *inventory) forget(id string) {
	named := func(g *gpu) bool { return g.identity.ID == id }
	inv.unplaced, inv.unlisted = slices.DeleteFunc(inv.unplaced, named), slices.DeleteFunc(inv.unlisted, named)
}

// expect accounts for the GPUs that the driver does not list, once it has been asked.
func (inv *inventory) expect(count int) {
	now := time.Now()
	for _, g := range inv.unplaced {
		g.fail(wire.Failure{Reason: device.ReasonVanished, Detail: "the driver no longer lists it"}, now, now)
	}
	short := max(0, count-len(inv.slots)-len(inv.unplaced)-len(inv.unlisted))
	inv.missing = inv.missing[:min(short, len(inv.missing))]
	for len(inv.missing) < short {
		g := placeholder(fmt.Sprint("nvidia-missing-", len(inv.missing)+1), -1)
		detail := fmt.Sprintf("expected_count is %d and the driver lists %d", count, len(inv.slots))
		g.fail(wire.Failure{Reason: device.ReasonVanished, Detail: detail}, now, now)
		inv.missing = append(inv.missing, g)
	}
}

func (inv *inventory) observations(now time.Time, driver backend.Outage, withProcesses bool) []backend.Observation {
	all := inv.all()
	observations := make([]backend.Observation, 0, len(all))
	for _, g := range all {
		if g.identified || g.troubled() {
			observations = g.observe(observations, now, driver, withProcesses)
		}
	}
	return observations
}

func (inv *inventory) occupants() map[string][]int32 {
	var occupants map[string][]int32
	for _, g := range inv.slots {
		if g.occupants == nil || g.quarantined || g.excluded {
			continue
		}
		if occupants == nil {
			occupants = map[string][]int32{}
		}
		pids := make([]int32, len(g.occupants.Uses))
		for i, use := range g.occupants.Uses {
			pids[i] = use.PID
		}
		occupants[g.identity.ID] = pids
	}
	return occupants
}
