// Package progress reads the progress and health of an unmodified workload
// from its files, its Prometheus metrics and its HTTP health check.
package progress

import "github.com/devicehealthreceiver/devicehealthreceiver/watchdog"

// Progress is the result of one read of a source.
type Progress struct {
	// Total increases whenever the source changes.
	Total uint64
	Work  watchdog.Work
}
