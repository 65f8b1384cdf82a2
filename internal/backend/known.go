package backend

import (
	"cmp"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// Known is the devices that a backend has ever found, by id, so that none just disappears from the metrics.
type Known map[string]device.Identity

// Account returns the wanted ones, in the order of their ids. Those found have a
// copy of their readings, which health takes over, and the others have an outage.
func (k Known) Account(found map[string]Observation, others Outage, wanted func(*device.Identity) bool) []Observation {
	for id, observation := range found {
		k[id] = observation.Identity
	}
	all, now := make([]Observation, 0, len(k)), time.Now()
	for id, identity := range k {
		observation, ok := found[id]
		if !ok {
			observation = Observation{Identity: identity, Outage: others}
		}
		observation.Time, observation.Readings = now, slices.Clone(observation.Readings)
		if all = append(all, observation); !wanted(&all[len(all)-1].Identity) {
			all = all[:len(all)-1]
		}
	}
	slices.SortFunc(all, func(a, b Observation) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
