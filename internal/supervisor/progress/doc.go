// Package progress reads the signs of life and progress that a workload gives
// without being changed: files that grow, counters that rise, pages that answer.
package progress

import "github.com/devicehealthreceiver/devicehealthreceiver/watchdog"

// Progress is one read of a source.
type Progress struct {
	// Total rises whenever the source has moved.
	Total uint64
	Work  watchdog.Work
}
