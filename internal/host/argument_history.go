package host

import (
	"maps"
	"slices"
	"sync"
)

// argumentHistory numbers the command lines that a scanner's scans have read. A selector then matches its pattern only
// against the lines that are new to it. Otherwise each scan would cost the number of patterns times the number of processes.
type argumentHistory struct {
	mu    sync.Mutex
	byPID map[int32]numberedLine
	count uint64
}

type numberedLine struct {
	text   string
	number uint64
}

func newArgumentHistory() *argumentHistory { return &argumentHistory{byPID: map[int32]numberedLine{}} }

// number returns a number that stays the same until the process's command line changes, and then exceeds all earlier ones.
func (h *argumentHistory) number(pid int32, text string) uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	line, known := h.byPID[pid]
	if !known || line.text != text {
		h.count++
		line = numberedLine{text, h.count}
		h.byPID[pid] = line
	}
	return line.number
}

// keepOnly forgets all but the given sorted pids, and returns the highest number so far.
func (h *argumentHistory) keepOnly(pids []int32) uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.byPID, func(pid int32, _ numberedLine) bool {
		_, exists := slices.BinarySearch(pids, pid)
		return !exists
	})
	return h.count
}

// patternResults is what one selector's pattern gave in the last scan that it searched. The zero value holds no results.
type patternResults struct {
	// Every line with a number up to this one has been tested.
	testedUpTo uint64
	// matched holds the processes whose line matched, or could not be read.
	matched map[int32]bool
}

func (r *patternResults) rulesOut(pid int32, line *commandLine) bool {
	return line.number <= r.testedUpTo && !r.matched[pid]
}
