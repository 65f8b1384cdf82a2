//go:build linux

package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

const reportFile = "report.md"

//go:embed report.tmpl
var reportLayout string

// markdownEscaper escapes the characters that could end a table cell, or start a link or HTML.
var markdownEscaper = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "[", `\[`, "`", "\\`", "*", `\*`)

var reportTemplate = template.Must(template.New("").Funcs(template.FuncMap{
	"text":         func(text string) string { return markdownEscaper.Replace(printable.Text(text)) },
	"milliseconds": milliseconds,
	"version":      func() string { return version },
	"today":        func() string { return time.Now().UTC().Format(time.DateOnly) },
}).Parse(reportLayout))

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1e3) }

// write saves the report and the captures. One redactor handles all files, so that their UUIDs match.
func (s *session) write() error {
	var report, table bytes.Buffer
	rows := [][]string{{"phase", "device", "series", "outcome", "collector", "nvidia-smi or expected", "note"}}
	for _, f := range s.findings {
		rows = append(rows, []string{f.Phase, f.Device, f.Series, f.Outcome.String(), f.Actual, f.Expected, f.Note})
	}
	err := errors.Join(reportTemplate.Execute(&report, &s.results), csv.NewWriter(&table).WriteAll(rows))
	s.addFile(reportFile, report.Bytes())
	s.addFile("findings.csv", table.Bytes())
	var redactor smi.Redactor
	for _, f := range s.files {
		path := filepath.Join(s.out, f.name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, redactor.Redact(f.content), 0o600))
	}
	return err
}

// MainDevice returns the label of the device whose readings the report shows in full.
func (r *results) MainDevice() string { return cmp.Or(r.Loaded, r.Devices[0].Label) }

// phasesRow is one series in both phases.
type phasesRow struct {
	Series     string
	Idle, Load finding
}

// Compared returns the main device's readings that agree with nvidia-smi.
func (r *results) Compared() []phasesRow { return r.mainDeviceRows(agrees) }

// Uncompared returns the main device's readings that nvidia-smi never prints.
func (r *results) Uncompared() []phasesRow { return r.mainDeviceRows(plausible, unchecked) }

func (r *results) mainDeviceRows(outcomes ...outcome) (rows []phasesRow) {
	for _, f := range r.findingsWith(outcomes...) {
		if f.Device != r.MainDevice() {
			continue
		}
		i := slices.IndexFunc(rows, func(row phasesRow) bool { return row.Series == f.Series })
		if i < 0 {
			i = len(rows)
			rows = append(rows, phasesRow{Series: f.Series})
		}
		if f.Phase == r.phases[0].name {
			rows[i].Idle = f
		} else {
			rows[i].Load = f
		}
	}
	return rows
}

// KnownGaps lists the readings that the collector omits for a known reason.
func (r *results) KnownGaps() []string { return r.seriesLines(knownGap) }

// OnlyCollector lists the collector's readings that nvidia-smi can print but did not.
func (r *results) OnlyCollector() []string { return r.seriesLines(onlyCollector) }

// seriesLines returns one line for each series with an outcome, followed by its devices.
func (r *results) seriesLines(o outcome) (lines []string) {
	devices := map[string][]string{}
	for _, f := range r.findingsWith(o) {
		if key := strings.TrimSuffix(f.Series+": "+f.Note, ": "); !slices.Contains(devices[key], f.Device) {
			devices[key] = append(devices[key], f.Device)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(devices)) {
		lines = append(lines, key+" ("+strings.Join(devices[key], ", ")+")")
	}
	return lines
}

// Unmapped lists the nvidia-smi values that the receiver has no metric for, one line per section.
func (r *results) Unmapped() (lines []string) {
	sections := map[string][]string{}
	for _, d := range r.Devices {
		for _, path := range d.GPU.Unmapped() {
			if section, rest, _ := strings.Cut(path, "/"); !slices.Contains(sections[section], rest) {
				sections[section] = append(sections[section], rest)
			}
		}
	}
	for _, section := range slices.Sorted(maps.Keys(sections)) {
		lines = append(lines, strings.TrimSuffix(section+": "+strings.Join(sections[section], ", "), ": "))
	}
	return lines
}
