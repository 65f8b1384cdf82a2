//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// bounds limits a ratio: its peak must be at least minPeak, and its mean at most maxMean.
type bounds struct{ minPeak, maxMean float64 }

// builtInLoadBounds applies to the built-in load, which does single-precision arithmetic on memory. The keys are series or metric
// names.
var builtInLoadBounds = map[string]bounds{
	"device_health.gpu.activity{graphics}":  {0.5, 1},
	"device_health.gpu.activity{sm}":        {0.5, 1},
	"device_health.gpu.activity{fp32}":      {0.05, 1},
	"device_health.gpu.activity{dram}":      {0.01, 1},
	"device_health.gpu.activity{fp16}":      {0, 0.2},
	"device_health.gpu.activity{fp64}":      {0, 0.05},
	"device_health.gpu.activity{tensor}":    {0, 0.05},
	"device_health.gpu.occupancy":           {0.1, 1},
	"device_health.process.gpu.utilization": {0.5, 1},
}

// anyLoadBounds applies to a user's command or a shared GPU, where the kind of work is unknown.
var anyLoadBounds = map[string]bounds{
	"device_health.gpu.activity{graphics}": {0.01, 1},
	"device_health.gpu.activity{sm}":       {0.01, 1},
}

// pcieRates has the paths of nvidia-smi's rates in KB/s.
var pcieRates = map[string]string{"hw.gpu.io{transmit}": "pci/tx_util", "hw.gpu.io{receive}": "pci/rx_util"}

const (
	// energyFactor allows for a counter and a power sensor that are updated at different times.
	energyFactor = 1.25
	// nvidia-smi samples PCIe traffic for only 20 ms, so only the order of magnitude is compared, and only for rates of at least
	// pcieFloor.
	pcieFactor = 10
	pcieFloor  = 10 * mebibyte
)

// timeSeries holds the values of one series during a phase.
type timeSeries struct {
	values  []float64
	seconds float64
}

func (p *phase) timeSeries(id, series string) (t timeSeries) {
	var first report
	for _, r := range p.history[id] {
		if value, ok := r.values[series]; ok {
			if t.values == nil {
				first = r
			}
			t.values = append(t.values, value)
			t.seconds = r.time.Sub(first.time).Seconds()
		}
	}
	return t
}

func (t timeSeries) rate() float64 { return (t.values[len(t.values)-1] - t.values[0]) / t.seconds }

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(max(len(values), 1))
}

// checkPlausibility checks a series that the collector reported and nvidia-smi did not.
func (p *phase) checkPlausibility(d *smi.Device, series string) finding {
	t := p.timeSeries(d.ID, series)
	latest := p.last().collected[d.ID]
	f := finding{Outcome: unchecked, Actual: formatNumber(latest.values[series]), Expected: absent}
	result := func(ok bool, actual, expected, rule string) finding {
		if ok {
			return finding{Outcome: plausible, Actual: actual, Expected: expected, Note: rule}
		}
		return finding{Outcome: mismatch, Actual: actual, Expected: expected, Note: rule}
	}
	near := func(expected, factor float64, unit, rule string) finding {
		ok := t.rate() >= expected/factor && t.rate() <= expected*factor
		return result(ok, formatNumber(t.rate())+unit, formatNumber(expected)+unit, fmt.Sprintf("within a factor of %v of %s", factor, rule))
	}
	power := p.smiMean(d.ID, func(d smi.Device) float64 { return d.Readings["hw.power{gpu}"] })
	traffic := p.smiMean(d.ID, func(d smi.Device) float64 {
		rate, _ := d.GPU.Number(pcieRates[series])
		return rate * 1024
	})
	b := p.bounds(d.ID, series)

	loaded := p.loaded != "" && p.rounds[0].before.device(p.loaded).Index == d.Index
	switch {
	case smi.Prints(series):
		f.Outcome = onlyCollector
	case t.seconds == 0:
	case latest.counters[series] && !slices.IsSorted(t.values):
		return result(false, formatRange(slices.Max(t.values), slices.Min(t.values)), "no decrease", "a counter must not decrease")
	case loaded && series == "hw.energy{gpu}" && power > 0:
		return near(power, energyFactor, " W", "nvidia-smi's power")
	case loaded && p.onlyBuiltInLoad && traffic >= pcieFloor:
		return near(traffic, pcieFactor, " B/s", "nvidia-smi's rate")
	case b != bounds{}:
		ok := slices.Max(t.values) >= b.minPeak && mean(t.values) <= b.maxMean
		return result(ok, formatNumber(mean(t.values)), formatRange(b.minPeak, b.maxMean), "expected range under this load")
	}
	return f
}

// bounds returns the expected range of a series under the load, or the zero value if there is none.
func (p *phase) bounds(id, series string) bounds {
	switch {
	case id != p.loaded:
		return bounds{}
	case p.onlyBuiltInLoad:
		return cmp.Or(builtInLoadBounds[series], builtInLoadBounds[metricOf(series)])
	default:
		return anyLoadBounds[series]
	}
}

// smiMean returns the mean of a value of a device over the phase's nvidia-smi captures.
func (p *phase) smiMean(id string, of func(smi.Device) float64) float64 {
	var values []float64
	for _, r := range p.rounds {
		if d := r.after.device(id); d.GPU != nil {
			values = append(values, of(d))
		}
	}
	return mean(values)
}
