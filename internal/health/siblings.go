package health

import (
	"math"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	// minSiblings is how many siblings are needed to decide which GPU is the outlier.
	minSiblings = 2
	// minSiblingsForWidth is how many siblings are needed to decide how many PCIe lanes a GPU should have.
	minSiblingsForWidth = 3
	// A GPU is slow if it is busy and its clock is below slowClockRatio of its slowest sibling's clock.
	slowClockRatio, busyUtilization = 0.75, 0.9
)

// Sibling is a GPU that was read in the same collection as the GPUs that it is compared with.
type Sibling struct {
	Snapshot *device.Snapshot
	History  *History
}

// comparedValues holds the values by which GPUs are compared. A missing reading is NaN, so every comparison with it is false.
type comparedValues struct {
	load
	temperature, clock, width float64
	stable                    bool
}

func (s Sibling) comparedValues(minSamples int) comparedValues {
	read := func(sensor device.Sensor) float64 {
		if value, ok := s.Snapshot.Readings.Value(sensor); ok {
			return value
		}
		return math.NaN()
	}
	values := comparedValues{temperature: read(device.Temperature), clock: read(device.GraphicsClock), width: read(device.PCIeWidth)}
	values.load, _ = loadOf(s.Snapshot.Readings)
	_, values.stable = s.History.anomalies.mean(minSamples)
	return values
}

// extreme is the minimum or the maximum of count values.
type extreme struct {
	value float64
	count int
}

func (e *extreme) add(value float64, minOrMax func(a, b float64) float64) {
	if math.IsNaN(value) {
		return
	}
	if e.count == 0 {
		e.value = value
	}
	e.count++
	e.value = minOrMax(e.value, value)
}

// CompareSiblings finds each GPU that differs from all other GPUs of its model, and records the difference in that GPU's history.
func (a *Assessor) CompareSiblings(gpus []Sibling) {
	if len(gpus) <= minSiblings {
		return
	}
	config := &a.config.Baselines
	all := make([]comparedValues, len(gpus))
	for i, gpu := range gpus {
		all[i] = gpu.comparedValues(config.Samples)
	}
	for i, gpu := range gpus {
		var hottest, slowest, narrowest extreme
		own := all[i]
		for j, other := range all {
			if j == i || gpus[j].Snapshot.Name != gpu.Snapshot.Name {
				continue
			}
			narrowest.add(other.width, math.Min)
			if own.stable && other.stable && own.similarTo(other.load) {
				hottest.add(other.temperature, math.Max)
			}
			// A GPU that draws more power than a sibling has heavier work, which explains a lower clock.
			if own.utilization >= busyUtilization && other.utilization >= busyUtilization && own.power <= other.power+powerTolerance/2 {
				slowest.add(other.clock, math.Min)
			}
		}
		gpu.raiseExpectedWidth(narrowest)
		if config.Enabled {
			gpu.checkDeviation(config, device.DeviationHotterThanSiblings, own.temperature, hottest, (own.temperature-hottest.value)/config.Temperature)
			gpu.checkDeviation(config, device.DeviationSlowerThanSiblings, own.clock, slowest, (1-own.clock/slowest.value)/(1-slowClockRatio))
		}
	}
}

// raiseExpectedWidth makes the GPU's expected PCIe width at least that of its narrowest sibling,
// unless the operator has accepted the slot or the driver reports a lower maximum width.
func (s Sibling) raiseExpectedWidth(narrowest extreme) {
	state := &s.History.state
	if state.Accepted || narrowest.count < minSiblingsForWidth || narrowest.value <= state.Width {
		return
	}
	if maxWidth, _ := s.Snapshot.Readings.Value(device.PCIeMaxWidth); maxWidth >= narrowest.value {
		state.Width = narrowest.value
		s.History.stateChanged = true
	}
}

// checkDeviation reports a deviation that has lasted for [Baselines.Samples] reads. ratio is the GPU's difference from its siblings
// divided by the allowed difference, or NaN. The deviation ends when ratio falls to 0.5. Having too few siblings does not end it.
func (s Sibling) checkDeviation(config *Baselines, deviation device.Deviation, value float64, siblings extreme, ratio float64) {
	detector := &s.History.anomalies
	enoughSiblings := siblings.count >= minSiblings
	if enoughSiblings && ratio > 1 {
		detector.streaks[deviation]++
		if detector.streaks[deviation] >= config.Samples {
			detector.report(s.Snapshot, &s.History.findings, deviation, value, siblings.value)
		}
		return
	}
	detector.streaks[deviation] = 0
	if enoughSiblings && ratio <= 0.5 {
		detector.active[deviation] = false
	}
}
