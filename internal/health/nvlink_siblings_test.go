package health

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestGPUWithFewerLinksThanMostOfItsSiblings(t *testing.T) {
	const unknownEnds, atGPUs, atSwitch = -1, 0, 1
	for name, c := range map[string]struct {
		up   []float64
		ends float64
		mig  bool
		// down lists the GPUs with a fault.
		down []int
	}{
		"all alike by design":           {up: []float64{12, 12, 12, 12}, ends: atSwitch},
		"two GPUs have fewer":           {up: []float64{18, 18, 0, 16}, ends: unknownEnds, down: []int{2, 3}},
		"half of them have fewer":       {up: []float64{18, 16, 18, 16}, ends: atSwitch, down: []int{1, 3}},
		"one has more":                  {up: []float64{12, 12, 12, 18}, ends: atSwitch},
		"one GPU has no bridge":         {up: []float64{12, 12, 0}, ends: atGPUs},
		"a bridged GPU has lost a link": {up: []float64{12, 12, 12, 8}, ends: atGPUs, down: []int{3}},
		"two have none, and no switch":  {up: []float64{12, 12, 12, 12, 0, 0}, ends: unknownEnds},
		"two have none, with a switch":  {up: []float64{18, 18, 18, 18, 0, 0}, ends: atSwitch, down: []int{4, 5}},
		"a peer is in MIG mode":         {up: []float64{12, 12, 8}, ends: atGPUs, mig: true},
		"MIG mode behind a switch":      {up: []float64{12, 12, 8}, ends: atSwitch, mig: true, down: []int{2}},
		"one GPU":                       {up: []float64{0}, ends: atSwitch},
	} {
		partitioned := Sibling{&device.Snapshot{}, &History{}}
		partitioned.History.SetMIGMode(c.mig)
		gpus := make([]*testDevice, len(c.up))
		var down []int
		for range 3 {
			down = nil
			siblings := []Sibling{partitioned}
			for i, up := range c.up {
				gpus[i] = cmp.Or(gpus[i], newGPU())
				readings := values{device.NVLinksUp: up}
				if c.ends != unknownEnds {
					readings[device.NVLinksToSwitch] = c.ends * up
				}
				s := gpus[i].read(readings)
				siblings = append(siblings, Sibling{&s, &gpus[i].history})
				if s.Fault.Reason == device.ReasonNVLinkDown {
					down = append(down, i)
				}
			}
			CompareLinks(siblings, false)
		}
		assert.Equal(t, c.down, down, name)
	}
}

func TestLinksOfAnEarlierBootAreExpectedUntilTheyAreCleared(t *testing.T) {
	gpu := newGPU()
	gpu.recordError("62", 1)
	gpu.read(values{device.NVLinksUp: 18})
	gpu.history = Restore(gpu.history.state.AfterReboot())
	gpu.now = booted

	assert.Contains(t, verdictAfter(gpu, 1, constant(values{device.NVLinksUp: 0})), "unknown nvlink_down")
	assert.Equal(t, "degraded nvlink_down: NVLink down: 16 of 18 links are up", verdictAfter(gpu, 1, constant(values{device.NVLinksUp: 16})))
	gpu.history.Clear()
	assert.Equal(t, "ok", verdictAfter(gpu, 1, constant(values{device.NVLinksUp: 16})))
}
