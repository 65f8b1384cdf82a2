package errorclass

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Markdown formats the table with one row for each class. A code whose override differs from its class gets its own row.
func (t *Table) Markdown() string {
	var rows []Class
	codes := map[Class][]string{}
	list := func(class Class, code string) {
		class.Meaning = ""
		if codes[class] == nil {
			rows = append(rows, class)
		}
		codes[class] = append(codes[class], code)
	}
	for _, code := range slices.SortedFunc(maps.Keys(t.entries), compareCodes) {
		e := t.entries[code]
		list(e.nonFatal, "`"+code+"`")
		if e.fatal != e.nonFatal {
			list(e.fatal, "fatal `"+code+"`")
		}
	}
	list(t.unknown.nonFatal, "any other")
	names := classNames()
	slices.SortStableFunc(rows, func(a, b Class) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })

	var b strings.Builder
	b.WriteString("| class | kind | state | action | clears | codes |\n|---|---|---|---|---|---|\n")
	for _, c := range rows {
		fmt.Fprintf(&b, "| `%s` | %v | %v | %v | %v | %s |\n", c.Name, c.Kind, c.State, c.Action, c.Clears, strings.Join(codes[c], ", "))
	}
	return b.String()
}

// compareCodes puts the Xids first, by number.
func compareCodes(a, b string) int {
	rank := func(code string) int {
		if xid, err := strconv.Atoi(code); err == nil {
			return xid
		}
		return math.MaxInt
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}
