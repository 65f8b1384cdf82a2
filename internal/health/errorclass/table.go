package errorclass

import (
	"maps"
	"slices"
	"strings"
)

const (
	sxidPrefix = "sxid_"
	// anySXid is the entry for all SXids without their own entry. There are hundreds of SXids, and each log line states whether
	// its error is fatal.
	anySXid = sxidPrefix + "*"
)

// Table maps every code to its class. It is immutable and safe for concurrent use.
type Table struct {
	entries map[string]entry
	unknown entry
}

type entry struct{ nonFatal, fatal Class }

// NewTable returns the built-in table with the overrides applied. The overrides must be valid.
func NewTable(overrides Overrides) *Table {
	t := &Table{entries: map[string]entry{}, unknown: newEntry("unknown", "Unknown error")}
	for _, d := range definitions() {
		for code, meaning := range d.Meanings {
			t.entries[code] = newEntry(d.Name, meaning)
		}
	}
	// In sorted order anySXid is applied first, so that overrides of single SXids are applied on top of it.
	for _, code := range slices.Sorted(maps.Keys(overrides)) {
		t.entries[code] = overrides[code].apply(t.find(code))
	}
	return t
}

// Lookup returns the class of a code. A code that is not listed has the class "unknown", whose verdict is ok. Only the kernel log
// reports whether an error is fatal: for any other source, pass false.
func (t *Table) Lookup(code string, fatal bool) Class {
	if fatal {
		return t.find(code).fatal
	}
	return t.find(code).nonFatal
}

func (t *Table) find(code string) entry {
	if e, ok := t.entries[code]; ok {
		return e
	}
	if strings.HasPrefix(code, sxidPrefix) {
		return t.entries[anySXid]
	}
	return t.unknown
}
