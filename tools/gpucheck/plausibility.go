//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// bounds is what a ratio must reach at some time, and may not pass on average.
type bounds struct{ reach, limit float64 }

// underKernel is what the built-in kernel, which is single-precision arithmetic on memory, must show. It is by series or by metric.
var underKernel = map[string]bounds{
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

// underAnyLoad is what a load that we know nothing of must show.
var underAnyLoad = map[string]bounds{
	"device_health.gpu.activity{graphics}": {0.01, 1},
	"device_health.gpu.activity{sm}":       {0.01, 1},
}

// pcieRates has the paths of nvidia-smi's rates in KB/s.
var pcieRates = map[string]string{"hw.gpu.io{transmit}": "pci/tx_util", "hw.gpu.io{receive}": "pci/rx_util"}

const (
	// energyFactor allows for a counter and a power sensor that are updated at different times.
	energyFactor = 1.25
	// nvidia-smi samples PCIe traffic for 20 ms, so only the order of a rate that is not tiny can be told.
	pcieFactor, pcieFloor = 10, 10 * mebibyte
)

// track is one series through a phase.
type track struct {
	values  []float64
	seconds float64
}

func (p *phase) track(id, series string) (t track) {
	var first report
	for _, r := range p.history[id] {
		if value, ok := r.values[series]; ok {
			if t.values == nil {
				first = r
			}
			t.values, t.seconds = append(t.values, value), r.time.Sub(first.time).Seconds()
		}
	}
	return t
}

func (t track) rate() float64 { return (t.values[len(t.values)-1] - t.values[0]) / t.seconds }

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(max(len(values), 1))
}

// makeSense judges a series that we have and nvidia-smi has not.
func (p *phase) makeSense(d *smi.Device, series string) finding {
	t, latest := p.track(d.ID, series), p.last().ours[d.ID]
	f := finding{Outcome: unchecked, Ours: number(latest.values[series]), Theirs: absent}
	verdict := func(holds bool, ours, expected, rule string) finding {
		f = finding{Outcome: mismatch, Ours: ours, Theirs: expected, Note: rule}
		if holds {
			f.Outcome = sensible
		}
		return f
	}
	near := func(expected, factor float64, unit, rule string) finding {
		holds := t.rate() >= expected/factor && t.rate() <= expected*factor
		return verdict(holds, number(t.rate())+unit, number(expected)+unit, fmt.Sprintf("within a factor of %v of %s", factor, rule))
	}
	power := p.theirMean(d.ID, func(d smi.Device) float64 { return d.Readings["hw.power{gpu}"] })
	traffic := p.theirMean(d.ID, func(d smi.Device) float64 {
		rate, _ := d.GPU.Number(pcieRates[series])
		return rate * 1024
	})
	b := p.bounds(d.ID, series)

	switch loaded := p.loaded != "" && p.rounds[0].before.device(p.loaded).Index == d.Index; {
	case smi.Prints(series):
		f.Outcome = onlyOurs
	case t.seconds == 0:
	case latest.counters[series] && !slices.IsSorted(t.values):
		return verdict(false, span(slices.Max(t.values), slices.Min(t.values)), "no fall", "a counter only grows")
	case loaded && series == "hw.energy{gpu}" && power > 0:
		return near(power, energyFactor, " W", "nvidia-smi's power")
	case loaded && p.kernelAlone && traffic >= pcieFloor:
		return near(traffic, pcieFactor, " B/s", "nvidia-smi's rate")
	case b != bounds{}:
		holds := slices.Max(t.values) >= b.reach && mean(t.values) <= b.limit
		return verdict(holds, number(mean(t.values)), span(b.reach, b.limit), "what the load should show")
	}
	return f
}

// bounds returns what the load says of a series, if anything.
func (p *phase) bounds(id, series string) bounds {
	switch {
	case id != p.loaded:
		return bounds{}
	case p.kernelAlone:
		return cmp.Or(underKernel[series], underKernel[metricOf(series)])
	default:
		return underAnyLoad[series]
	}
}

// theirMean averages something of a device over the phase's captures.
func (p *phase) theirMean(id string, of func(smi.Device) float64) float64 {
	var values []float64
	for _, r := range p.rounds {
		if d := r.after.device(id); d.GPU != nil {
			values = append(values, of(d))
		}
	}
	return mean(values)
}
