//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// results holds everything that the check measured. The exported fields are for the report template.
type results struct {
	Driver  string
	Devices []smi.Device
	StandIn bool
	// Loaded is the label of the device that ran the load, or empty.
	Loaded      string
	UserCommand bool
	Warnings    []string
	// Err is the error that stopped the check, or nil.
	Err error

	Init               time.Duration
	Timings            []timing
	CallsPerCollection []callsPerCollection
	Costs              []*cost
	DeviceTests        []deviceTest

	phases   []*phase
	findings []finding
	files    []file
}

// file is a raw capture, not yet redacted.
type file struct {
	name    string
	content []byte
}

func (r *results) addFile(name string, content []byte) {
	r.files = append(r.files, file{name, content})
}

func (r *results) warn(format string, values ...any) {
	if warning := fmt.Sprintf(format, values...); !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
		logf("Warning: %s", warning)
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

// add evaluates a phase and records its findings and warnings.
func (r *results) add(p *phase) {
	r.phases = append(r.phases, p)
	r.findings = append(r.findings, p.evaluate()...)
	last := p.last()
	for _, d := range last.after.devices {
		collected := last.collected[d.ID].values
		if collected["device_health.rejected_readings"] > 0 {
			r.warn("The collector rejected readings of %s as implausible.", d.Label)
		}
		for series := range collected {
			if verdict, ok := strings.CutPrefix(series, "device_health.verdict"); ok {
				r.warn("The collector reports a problem with %s: %s.", d.Label, strings.Trim(verdict, "{}"))
			}
		}
		if busy, ok := d.Readings[smi.Utilization]; ok && d.ID == p.loaded && busy <= busyUtilization {
			r.warn("%s stayed idle under the load.", d.Label)
		}
	}
}

func (r *results) findingsWith(outcomes ...outcome) []finding {
	return slices.DeleteFunc(slices.Clone(r.findings), func(f finding) bool { return !slices.Contains(outcomes, f.Outcome) })
}

// Mismatches returns one finding for each series and phase with a mismatch. It names the first device and counts the others.
func (r *results) Mismatches() (first []finding) {
	others := map[int]int{}
	for _, f := range r.findingsWith(mismatch) {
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
	case len(r.findingsWith(mismatch)) > 0, r.deviceTestResult() == "failed":
		return exitMismatch
	case r.Err != nil:
		return exitIncomplete
	default:
		return exitAgrees
	}
}

// Headline returns the result in one line.
func (r *results) Headline() string {
	line := [...]string{exitAgrees: "PASS", exitMismatch: "FAIL", exitIncomplete: "UNFINISHED"}[r.status()]
	if r.StandIn {
		line += " on a stand-in library, not on hardware"
	}
	line += fmt.Sprintf(". Comparisons that agree: %d. Mismatches: %d.", len(r.findingsWith(agrees)), len(r.findingsWith(mismatch)))
	line += " Device test: " + r.deviceTestResult() + "."
	if r.Loaded == "" {
		line += " Nothing was checked under load."
	}
	if r.Err != nil {
		line += " The check stopped with an error: " + strings.ReplaceAll(r.Err.Error(), "\n", "; ")
	}
	return line
}
