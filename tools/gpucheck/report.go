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
var layout string

// markup is what could make a device's text end a cell, or become a link or HTML.
var markup = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "[", `\[`, "`", "\\`", "*", `\*`)

var page = template.Must(template.New("").Funcs(template.FuncMap{
	"text":    func(text string) string { return markup.Replace(printable.Text(text)) },
	"brief":   brief,
	"version": func() string { return version },
	"today":   func() string { return time.Now().UTC().Format(time.DateOnly) },
}).Parse(layout))

func brief(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1e3) }

// write saves the report and the captures, all redacted alike.
func (s *session) write() error {
	var report, table bytes.Buffer
	rows := [][]string{{"phase", "device", "series", "outcome", "ours", "nvidia-smi or expected", "note"}}
	for _, f := range s.findings {
		rows = append(rows, []string{f.Phase, f.Device, f.Series, f.Outcome.String(), f.Ours, f.Theirs, f.Note})
	}
	err := errors.Join(page.Execute(&report, &s.results), csv.NewWriter(&table).WriteAll(rows))
	s.keep(reportFile, report.Bytes())
	s.keep("findings.csv", table.Bytes())
	var redactor smi.Redactor
	for _, f := range s.files {
		path := filepath.Join(s.out, f.name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, redactor.Redact(f.content), 0o600))
	}
	return err
}

// Focus is the device whose every reading the report shows.
func (r *results) Focus() string { return cmp.Or(r.Loaded, r.Devices[0].Label) }

// sideBySide is one series in both phases.
type sideBySide struct {
	Series     string
	Idle, Load finding
}

// Compared has the focus's readings that both sides have.
func (r *results) Compared() []sideBySide { return r.focused(agrees) }

// Uncompared has the focus's readings that nvidia-smi never prints.
func (r *results) Uncompared() []sideBySide { return r.focused(sensible, unchecked) }

func (r *results) focused(outcomes ...outcome) (rows []sideBySide) {
	for _, f := range r.with(outcomes...) {
		if f.Device != r.Focus() {
			continue
		}
		i := slices.IndexFunc(rows, func(row sideBySide) bool { return row.Series == f.Series })
		if i < 0 {
			i, rows = len(rows), append(rows, sideBySide{Series: f.Series})
		}
		if f.Phase == r.phases[0].name {
			rows[i].Idle = f
		} else {
			rows[i].Load = f
		}
	}
	return rows
}

// Excused lists what we lack for a known reason.
func (r *results) Excused() []string { return r.listed(excused) }

// OnlyOurs lists what nvidia-smi could have printed, and did not.
func (r *results) OnlyOurs() []string { return r.listed(onlyOurs) }

// listed has a line for each series, with its devices.
func (r *results) listed(o outcome) (lines []string) {
	devices := map[string][]string{}
	for _, f := range r.with(o) {
		if key := strings.TrimSuffix(f.Series+": "+f.Note, ": "); !slices.Contains(devices[key], f.Device) {
			devices[key] = append(devices[key], f.Device)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(devices)) {
		lines = append(lines, key+" ("+strings.Join(devices[key], ", ")+")")
	}
	return lines
}

// Unread lists what nvidia-smi prints that the receiver has no metric for, a line to a section.
func (r *results) Unread() (lines []string) {
	sections := map[string][]string{}
	for _, d := range r.Devices {
		for _, path := range d.GPU.Unread() {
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
