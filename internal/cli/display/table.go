package display

import (
	"strings"
	"unicode/utf8"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// textColor is the color of a cell on a terminal.
type textColor uint8

const (
	noColor textColor = iota
	green
	yellow
	red
)

var colorCodes = [...]string{green: "\x1b[32m", yellow: "\x1b[33m", red: "\x1b[1;31m"}

const resetColor = "\x1b[0m"

// cell is one entry of a table. Its text may be untrusted, because render replaces control characters.
type cell struct {
	text  string
	color textColor
	// noDash leaves an empty cell blank. Other empty cells show a dash.
	noDash bool
}

func (c cell) visibleText() string {
	if c.text == "" && !c.noDash {
		return "-"
	}
	return printable.Text(c.text)
}

func plainCells(texts ...string) []cell {
	cells := make([]cell, len(texts))
	for i, text := range texts {
		cells[i].text = text
	}
	return cells
}

// table is rows of cells, and its first row is the heading. text/tabwriter is not
// used because it counts color codes as part of a cell's width.
type table [][]cell

const columnGap = 2

// render aligns the columns. No line ends with a space.
func (t table) render(color bool) string {
	var widths []int
	for _, row := range t {
		for i, c := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(c.visibleText()))
		}
	}
	var out strings.Builder
	for _, row := range t {
		var line strings.Builder
		for i, c := range row {
			text := c.visibleText()
			padding := widths[i] - utf8.RuneCountInString(text) + columnGap
			if color && c.color != noColor {
				text = colorCodes[c.color] + text + resetColor
			}
			line.WriteString(text + strings.Repeat(" ", padding))
		}
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return out.String()
}

// renderTables separates tables by an empty line, and omits a table that has only its heading.
func renderTables(color bool, tables ...table) string {
	var rendered []string
	for _, t := range tables {
		if len(t) > 1 {
			rendered = append(rendered, t.render(color))
		}
	}
	return strings.Join(rendered, "\n")
}
