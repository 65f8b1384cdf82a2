//go:build linux

package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// outcome is the result of checking one reading.
type outcome int

const (
	agrees outcome = iota
	mismatch
	// knownGap is a reading that nvidia-smi has and the collector omits for a known reason.
	knownGap
	// onlyCollector is a reading that nvidia-smi can print, but did not print for this device.
	onlyCollector
	// plausible and unchecked are readings that nvidia-smi never prints.
	plausible
	unchecked
)

func (o outcome) String() string {
	return [...]string{"agrees", "mismatch", "only nvidia-smi", "only collector", "plausible", "unchecked"}[o]
}

// finding is the outcome for one series of one device in one phase. Actual is the collector's value. Expected is nvidia-smi's
// value, or the range that a plausibility check allows.
type finding struct {
	Phase, Device, Series  string
	Outcome                outcome
	Actual, Expected, Note string
}

const absent = "absent"

// evaluate compares everything that the collector or nvidia-smi reported in a phase.
func (p *phase) evaluate() (findings []finding) {
	last := p.last()
	add := func(device, series string, f finding) {
		f.Phase = p.name
		f.Device = device
		f.Series = series
		findings = append(findings, f)
	}
	for _, d := range last.after.devices {
		collected, reported := last.collected[d.ID]
		if !reported {
			add(d.Label, "hw.id", finding{Outcome: mismatch, Actual: absent, Expected: d.ID, Note: "the collector does not report this device"})
			continue
		}
		identity := map[string]string{"hw.model": d.GPU.Name(), "device_health.pci.address": d.GPU.PCIAddress(), "hw.driver_version": last.after.driver}
		if d.IsInstance() {
			identity = map[string]string{"hw.parent": d.GPU.UUID()}
		}
		for _, key := range slices.Sorted(maps.Keys(identity)) {
			f := finding{Actual: collected.info[key], Expected: identity[key], Note: "exact"}
			if f.Actual != f.Expected {
				f.Outcome = mismatch
			}
			add(d.Label, key, f)
		}
		for _, series := range p.series(d.ID) {
			if f, ok := p.compare(&d, series); ok {
				add(d.Label, series, f)
			} else if _, has := collected.values[series]; has {
				add(d.Label, series, p.checkPlausibility(&d, series))
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(last.collected)) {
		if last.after.device(id).ID == "" {
			add(id, "hw.id", finding{Outcome: mismatch, Actual: id, Expected: absent, Note: "nvidia-smi does not list this device"})
		}
	}
	return findings
}

// series lists the series that the collector or nvidia-smi reported for a device.
func (p *phase) series(id string) (all []string) {
	for _, r := range p.rounds {
		all = slices.AppendSeq(slices.AppendSeq(all, maps.Keys(r.collected[id].values)), maps.Keys(r.after.device(id).Readings))
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), smi.IsHealthSeries)
}

// compare checks a series in every round in which nvidia-smi printed it both before and after. It returns false if there is no
// such round.
func (p *phase) compare(d *smi.Device, series string) (f finding, ok bool) {
	t := tolerances[metricOf(series)]
	var rounds, agreed int
	var reason string
	// The finding shows the values of a round that supports its outcome.
	var agreeing, disagreeing finding
	for _, r := range p.rounds {
		collected, isCollected := r.collected[d.ID].values[series]
		source := d.ID
		// The collector repeats some readings of a GPU on its MIG instances.
		if _, own := d.Readings[series]; !own && isCollected {
			source = d.GPU.UUID()
		}
		before, hadBefore := r.before.device(source).Readings[series]
		after, hasAfter := r.after.device(source).Readings[series]
		if !hadBefore || !hasAfter {
			continue
		}
		rounds++
		shown := finding{Actual: formatNumber(collected), Expected: formatRange(before, after)}
		switch {
		case !isCollected:
			disagreeing = finding{Actual: absent, Expected: shown.Expected}
			reason = knownGapReason(series, r.collected[d.ID])
		case t.allows(collected, before, after):
			agreeing = shown
			agreed++
		default:
			disagreeing = shown
			reason = ""
		}
	}
	note := fmt.Sprintf("%d of %d rounds agree", agreed, rounds)
	switch {
	case rounds == 0:
		return finding{}, false
	case t.quorum.met(agreed, rounds):
		agreeing.Outcome = agrees
		agreeing.Note = note
		return agreeing, true
	case reason != "":
		disagreeing.Outcome = knownGap
		disagreeing.Note = reason
	default:
		disagreeing.Outcome = mismatch
		disagreeing.Note = note
	}
	return disagreeing, true
}

// formatNumber formats a value with at most three decimals and no exponent.
func formatNumber(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'f', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func formatRange(from, to float64) string {
	if from == to {
		return formatNumber(from)
	}
	return formatNumber(from) + " to " + formatNumber(to)
}
