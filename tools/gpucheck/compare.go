//go:build linux

package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// outcome is what became of a reading.
type outcome int

const (
	agrees outcome = iota
	mismatch
	// excused is a reading that nvidia-smi has, and that we lack for a known reason.
	excused
	onlyOurs
	// sensible and unchecked are readings that nvidia-smi never prints.
	sensible
	unchecked
)

func (o outcome) String() string {
	return [...]string{"agrees", "mismatch", "only nvidia-smi", "only ours", "sensible", "unchecked"}[o]
}

// finding is the judgement of one series of one device in one phase.
type finding struct {
	Phase, Device, Series string
	Outcome               outcome
	Ours, Theirs, Note    string
}

const absent = "absent"

// judge compares everything that either side reported in a phase.
func (p *phase) judge() (findings []finding) {
	last := p.last()
	add := func(device, series string, f finding) {
		f.Phase, f.Device, f.Series = p.name, device, series
		findings = append(findings, f)
	}
	for _, d := range last.after.devices {
		ours, reported := last.ours[d.ID]
		if !reported {
			add(d.Label, "hw.id", finding{Outcome: mismatch, Ours: absent, Theirs: d.ID, Note: "the collector does not report this device"})
			continue
		}
		identity := map[string]string{"hw.model": d.GPU.Name(), "device_health.pci.address": d.GPU.PCIAddress(), "hw.driver_version": last.after.driver}
		if d.IsInstance() {
			identity = map[string]string{"hw.parent": d.GPU.UUID()}
		}
		for _, key := range slices.Sorted(maps.Keys(identity)) {
			f := finding{Ours: ours.info[key], Theirs: identity[key], Note: "exact"}
			if f.Ours != f.Theirs {
				f.Outcome = mismatch
			}
			add(d.Label, key, f)
		}
		for _, series := range p.series(d.ID) {
			if f, ok := p.compare(&d, series); ok {
				add(d.Label, series, f)
			} else if _, has := ours.values[series]; has {
				add(d.Label, series, p.makeSense(&d, series))
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(last.ours)) {
		if last.after.device(id).ID == "" {
			add(id, "hw.id", finding{Outcome: mismatch, Ours: id, Theirs: absent, Note: "nvidia-smi does not list this device"})
		}
	}
	return findings
}

// series lists the readings that either side has of a device.
func (p *phase) series(id string) (all []string) {
	for _, r := range p.rounds {
		all = slices.AppendSeq(slices.AppendSeq(all, maps.Keys(r.ours[id].values)), maps.Keys(r.after.device(id).Readings))
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), smi.IsJudgement)
}

// compare judges a series by the rounds in which both captures have it, and reports whether there were any.
func (p *phase) compare(d *smi.Device, series string) (f finding, ok bool) {
	t := tolerances[metricOf(series)]
	var rounds, agreed int
	var why string
	// The finding shows a round that bears it out.
	var good, bad finding
	for _, r := range p.rounds {
		ours, weHave := r.ours[d.ID].values[series]
		from := d.ID
		// An instance repeats some of its GPU's readings.
		if _, own := d.Readings[series]; !own && weHave {
			from = d.GPU.UUID()
		}
		before, hadBefore := r.before.device(from).Readings[series]
		after, hasAfter := r.after.device(from).Readings[series]
		if !hadBefore || !hasAfter {
			continue
		}
		rounds++
		switch shown := (finding{Ours: number(ours), Theirs: span(before, after)}); {
		case !weHave:
			bad, why = finding{Ours: absent, Theirs: shown.Theirs}, excuse(series, r.ours[d.ID])
		case t.admits(ours, before, after):
			good, agreed = shown, agreed+1
		default:
			bad, why = shown, ""
		}
	}
	note := fmt.Sprintf("%d of %d rounds agree", agreed, rounds)
	switch {
	case rounds == 0:
		return finding{}, false
	case t.quorum.met(agreed, rounds):
		good.Outcome, good.Note = agrees, note
		return good, true
	case why != "":
		bad.Outcome, bad.Note = excused, why
	default:
		bad.Outcome, bad.Note = mismatch, note
	}
	return bad, true
}

// number is to a thousandth at most, with no exponent.
func number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'f', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func span(from, to float64) string {
	if from == to {
		return number(from)
	}
	return number(from) + " to " + number(to)
}
