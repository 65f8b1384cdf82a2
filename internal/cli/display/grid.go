package display

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// Tone is how a piece of text should strike the reader.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Good
	Doubtful
	Bad
)

var toneCodes = [...]string{Good: "\x1b[32m", Doubtful: "\x1b[33m", Bad: "\x1b[1;31m"}

// Cell is one entry of a grid. Its text may be anyone's.
type Cell struct {
	Text string
	Tone Tone
}

// Cells returns plain cells.
func Cells(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// Grid is rows of cells. Unlike a tabwriter, it does not count a colour's code as width.
type Grid [][]Cell

// Render lines the columns up, with a dash for an empty cell.
func (g Grid) Render(colour bool) string {
	var widths []int
	for _, row := range g {
		widths = append(widths, make([]int, max(0, len(row)-len(widths)))...)
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell.Text), 1)
		}
	}
	var out strings.Builder
	for _, row := range g {
		for i, cell := range row {
			text := cmp.Or(printable.Text(cell.Text), "-")
			after := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(text)+2)
			if i == len(row)-1 {
				after = "\n"
			}
			if colour && cell.Tone != Plain {
				text = toneCodes[cell.Tone] + text + "\x1b[0m"
			}
			out.WriteString(text + after)
		}
	}
	return out.String()
}

// render leaves out a grid that has only its heading.
func render(colour bool, grids ...Grid) string {
	var tables []string
	for _, grid := range grids {
		if len(grid) > 1 {
			tables = append(tables, grid.Render(colour))
		}
	}
	return strings.Join(tables, "\n")
}
