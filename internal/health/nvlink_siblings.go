package health

import (
	"cmp"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// modelLinks describes the NVLinks of all GPUs of one model.
type modelLinks struct {
	// up has the number of links that each GPU has up, in ascending order.
	up []float64
	// bridged is true if some GPU's links are known to end at other GPUs.
	bridged bool
}

// mostOthersHave returns the largest value that more than half of the other devices reach. sorted includes the device's own value.
func mostOthersHave(sorted []float64, own float64) float64 {
	others := len(sorted) - 1
	if others == 0 {
		return 0
	}
	middle := (others - 1) / 2
	if ownPosition, _ := slices.BinarySearch(sorted, own); ownPosition <= middle {
		middle++
	}
	return sorted[middle]
}

func endsAtSwitch(readings device.Readings) bool {
	links, _ := readings.Value(device.NVLinksToSwitch)
	return links > 0
}

// CompareLinks records how many NVLinks each of a host's GPUs should have, judging by its siblings.
// The GPU's next read is tested against that number. hasSwitch is true if the host is known to have an NVSwitch.
func CompareLinks(gpus []Sibling, hasSwitch bool) {
	models := map[string]*modelLinks{}
	anyInMIG := false
	for _, gpu := range gpus {
		readings := gpu.Snapshot.Readings
		anyInMIG = anyInMIG || gpu.History.InMIG()
		toSwitch, knowsEnds := readings.Value(device.NVLinksToSwitch)
		hasSwitch = hasSwitch || toSwitch > 0
		if up, ok := readings.Value(device.NVLinksUp); ok {
			model := cmp.Or(models[gpu.Snapshot.Name], &modelLinks{})
			model.up = append(model.up, up)
			model.bridged = model.bridged || (up > 0 && knowsEnds && toSwitch == 0)
			models[gpu.Snapshot.Name] = model
		}
	}
	for _, model := range models {
		slices.Sort(model.up)
	}
	for _, gpu := range gpus {
		tracker := &gpu.History.nvlinks
		tracker.hostHasSwitch = hasSwitch
		tracker.siblingsHave = 0
		up, ok := gpu.Snapshot.Readings.Value(device.NVLinksUp)
		// Without a switch, a GPU in MIG mode takes down the links of its peers.
		if !ok || (anyInMIG && !hasSwitch) {
			continue
		}
		model := models[gpu.Snapshot.Name]
		anotherHasNone := len(model.up) > 1 && model.up[1] == 0
		hasNoBridge := up == 0 && !hasSwitch && (model.bridged || anotherHasNone)
		if !hasNoBridge {
			tracker.siblingsHave = mostOthersHave(model.up, up)
		}
	}
}

func fewerLinksThanSiblings(e *evidence) finding {
	up, known := e.Readings.Value(device.NVLinksUp)
	expected := e.history.nvlinks.siblingsHave
	if known && up < expected && !e.history.state.Accepted {
		return found("%.0f links are up, and most GPUs of its model have %.0f", up, expected)
	}
	return finding{known: known || e.history.state.MIG}
}
