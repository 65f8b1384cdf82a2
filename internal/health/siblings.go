package health

import (
	"math"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	// It takes two siblings to say which GPU is the odd one, and three to say how its slot should be wired.
	fewestSiblings, fewestForWidth = 2, 3
	// A busy GPU is slow below this share of the slowest of its siblings' clocks.
	slowShare, busy = 0.75, 0.9
)

// Sibling is a device that was read together with others.
type Sibling struct {
	Snapshot *device.Snapshot
	History  *History
}

// measures is what GPUs are compared by. What was not read is NaN, which compares false.
type measures struct {
	load
	temperature, clock, width float64
	flat                      bool
}

func (s Sibling) measures(samples int) measures {
	read := func(sensor device.Sensor) float64 {
		if value, ok := s.Snapshot.Readings.Value(sensor); ok {
			return value
		}
		return math.NaN()
	}
	m := measures{temperature: read(device.Temperature), clock: read(device.GraphicsClock), width: read(device.PCIeWidth)}
	m.load, _ = loadOf(s.Snapshot.Readings)
	_, m.flat = s.History.norms.mean(samples)
	return m
}

// extreme is the most telling value among the siblings that qualify.
type extreme struct {
	value float64
	count int
}

func (e *extreme) take(value float64, pick func(a, b float64) float64) {
	if math.IsNaN(value) {
		return
	}
	if e.count++; e.count == 1 {
		e.value = value
	}
	e.value = pick(e.value, value)
}

// Compare looks for a GPU that is unlike all the others of its model, and adds what it finds to the histories.
func (a *Assessor) Compare(gpus []Sibling) {
	if len(gpus) <= fewestSiblings {
		return
	}
	config := &a.config.Baselines
	all := make([]measures, len(gpus))
	for i, gpu := range gpus {
		all[i] = gpu.measures(config.Samples)
	}
	for i, gpu := range gpus {
		var hottest, slowest, narrowest extreme
		own := all[i]
		for j, other := range all {
			if j == i || gpus[j].Snapshot.Name != gpu.Snapshot.Name {
				continue
			}
			narrowest.take(other.width, math.Min)
			if own.flat && other.flat && own.like(other.load) {
				hottest.take(other.temperature, math.Max)
			}
			// One that draws more than another is slower because its work is heavier.
			if own.utilization >= busy && other.utilization >= busy && own.power <= other.power+likePower/2 {
				slowest.take(other.clock, math.Min)
			}
		}
		if memory := &gpu.History.memory; !memory.OwnSlot && narrowest.count >= fewestForWidth && narrowest.value > memory.Width {
			// Unless the driver knows that its slot has no more.
			if most, _ := gpu.Snapshot.Readings.Value(device.PCIeMaxWidth); most >= narrowest.value {
				memory.Width, gpu.History.changed = narrowest.value, true
			}
		}
		if config.Enabled {
			gpu.weigh(config, device.DeviationHotterThanSiblings, own.temperature, hottest, (own.temperature-hottest.value)/config.Temperature)
			gpu.weigh(config, device.DeviationSlowerThanSiblings, own.clock, slowest, (1-own.clock/slowest.value)/(1-slowShare))
		}
	}
}

// weigh takes how far off a GPU is, where 1 is the most that is allowed. An
// episode ends when it is back to half, and not for want of siblings to compare with.
func (s Sibling) weigh(config *Baselines, deviation device.Deviation, value float64, siblings extreme, off float64) {
	n := &s.History.norms
	if siblings.count < fewestSiblings || !(off > 1) {
		n.streaks[deviation] = 0
		n.open[deviation] = n.open[deviation] && (siblings.count < fewestSiblings || !(off <= 0.5))
		return
	}
	if n.streaks[deviation]++; n.streaks[deviation] >= config.Samples {
		n.announce(s.Snapshot, &s.History.found, deviation, value, siblings.value)
	}
}
