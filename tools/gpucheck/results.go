//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// results is what the check has found. What is exported is for the report's template.
type results struct {
	Driver  string
	Devices []smi.Device
	StandIn bool
	// Loaded is the label of the device that was loaded, if one was.
	Loaded     string
	OwnCommand bool
	Warnings   []string
	// Trouble is why the check did not finish.
	Trouble error

	Init    time.Duration
	Timings []timing
	Tallies []tally
	Costs   []*cost

	phases   []*phase
	findings []finding
	files    []file
}

// file is a raw capture, not yet redacted.
type file struct {
	name    string
	content []byte
}

func (r *results) keep(name string, content []byte) { r.files = append(r.files, file{name, content}) }

func (r *results) warn(format string, values ...any) {
	if warning := fmt.Sprintf(format, values...); !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
		say("Warning: %s", warning)
	}
}

func (r *results) gpuIDs() (ids []string) {
	for _, d := range r.Devices {
		if !d.IsInstance() {
			ids = append(ids, d.ID)
		}
	}
	return ids
}

// add judges a phase.
func (r *results) add(p *phase) {
	r.phases, r.findings = append(r.phases, p), append(r.findings, p.judge()...)
	last := p.last()
	for _, d := range last.after.devices {
		ours := last.ours[d.ID].values
		if ours["device_health.rejected_readings"] > 0 {
			r.warn("The collector threw away readings of %s as implausible.", d.Label)
		}
		for series := range ours {
			if verdict, ok := strings.CutPrefix(series, "device_health.verdict"); ok {
				r.warn("The collector finds fault with %s: %s.", d.Label, strings.Trim(verdict, "{}"))
			}
		}
		if busy, ok := d.Readings[smi.Utilization]; ok && d.ID == p.loaded && busy <= busyUtilization {
			r.warn("The load left %s idle.", d.Label)
		}
	}
}

func (r *results) with(outcomes ...outcome) []finding {
	return slices.DeleteFunc(slices.Clone(r.findings), func(f finding) bool { return !slices.Contains(outcomes, f.Outcome) })
}

// Mismatches lists what fails the check: of each series in a phase, the first device, and how many others there are.
func (r *results) Mismatches() (first []finding) {
	others := map[int]int{}
	for _, f := range r.with(mismatch) {
		if i := slices.IndexFunc(first, func(g finding) bool { return g.Phase == f.Phase && g.Series == f.Series }); i >= 0 {
			others[i]++
		} else {
			first = append(first, f)
		}
	}
	for i, count := range others {
		first[i].Device += fmt.Sprintf(" and %d more", count)
	}
	return first
}

func (r *results) status() int {
	switch {
	case len(r.with(mismatch)) > 0:
		return exitMismatch
	case r.Trouble != nil:
		return exitTrouble
	default:
		return exitAgrees
	}
}

// Headline is the result in a line.
func (r *results) Headline() string {
	line := [...]string{exitAgrees: "PASS", exitMismatch: "FAIL", exitTrouble: "UNFINISHED"}[r.status()]
	if r.StandIn {
		line += " on a stand-in library, not on hardware"
	}
	line += fmt.Sprintf(". Comparisons that agree: %d. Mismatches: %d.", len(r.with(agrees)), len(r.with(mismatch)))
	if r.Loaded == "" {
		line += " Nothing was checked under load."
	}
	if r.Trouble != nil {
		line += " It stopped because of this: " + strings.ReplaceAll(r.Trouble.Error(), "\n", "; ")
	}
	return line
}
