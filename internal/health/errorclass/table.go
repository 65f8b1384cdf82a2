package errorclass

import (
	"maps"
	"slices"
	"strings"
)

const (
	sxidPrefix = "sxid_"
	// everySXid stands for the SXids with no entry of their own. There are
	// hundreds, and each says for itself whether it is fatal.
	everySXid = sxidPrefix + "*"
)

// Table gives the class of every code. It never changes, so goroutines may share it.
type Table struct {
	entries map[string]entry
	unknown entry
}

type entry struct{ plain, fatal Class }

// NewTable returns the built-in table as changed by overrides, which must be valid.
func NewTable(overrides Overrides) *Table {
	t := &Table{entries: map[string]entry{}, unknown: entryIn("unknown", "An error of unknown meaning")}
	for _, d := range definitions() {
		for code, meaning := range d.Meanings {
			t.entries[code] = entryIn(d.Name, meaning)
		}
	}
	// In this order everySXid comes before the single SXids, which build on it.
	for _, code := range slices.Sorted(maps.Keys(overrides)) {
		t.entries[code] = overrides[code].apply(t.find(code))
	}
	return t
}

// Lookup returns a code's class, which for a code that is not listed is "unknown"
// and fails nothing. Only the kernel log says whether an error is fatal: for
// any other source, pass false.
func (t *Table) Lookup(code string, fatal bool) Class {
	if fatal {
		return t.find(code).fatal
	}
	return t.find(code).plain
}

func (t *Table) find(code string) entry {
	if e, ok := t.entries[code]; ok {
		return e
	}
	if strings.HasPrefix(code, sxidPrefix) {
		return t.entries[everySXid]
	}
	return t.unknown
}
