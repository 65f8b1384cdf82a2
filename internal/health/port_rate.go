package health

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// minSiblingsForRate is how many siblings are needed to decide which rate a port should have.
const minSiblingsForRate = 3

// CompareRates records the rate that most siblings of each active port have. The port's next read is
// tested against it. Siblings are the other active ports with the same model and link layer.
func CompareRates(ports []Sibling) {
	type group struct{ model, linkLayer string }
	rates := map[group][]float64{}
	for _, port := range ports {
		if rate, ok := port.Snapshot.Readings.Value(device.PortRate); ok && port.Snapshot.Model != "" {
			key := group{port.Snapshot.Model, port.Snapshot.LinkLayer}
			rates[key] = append(rates[key], rate)
		}
	}
	for _, all := range rates {
		slices.Sort(all)
	}
	for _, port := range ports {
		rate, ok := port.Snapshot.Readings.Value(device.PortRate)
		if !ok {
			continue
		}
		state := port.History.state.Port
		state.SiblingsRate = 0
		if all := rates[group{port.Snapshot.Model, port.Snapshot.LinkLayer}]; len(all) > minSiblingsForRate {
			state.SiblingsRate = mostOthersHave(all, rate)
		}
		port.History.setPortState(state)
	}
}

func portSlow(e *evidence) finding {
	const gigabit = 1e9 / 8
	rate, known := e.Readings.Value(device.PortRate)
	switch state := &e.history.state; {
	case !known:
		return finding{}
	case rate < state.Port.Rate:
		return found("it has %g Gb/s, and has had %g Gb/s", rate/gigabit, state.Port.Rate/gigabit)
	// After a boot, the ports that have come up so far need not be typical.
	case rate < state.Port.SiblingsRate && !state.Accepted && !e.hostIsStarting:
		return found("it has %g Gb/s, and most ports of its model have %g Gb/s", rate/gigabit, state.Port.SiblingsRate/gigabit)
	default:
		return finding{known: true}
	}
}
