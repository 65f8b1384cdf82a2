package distribution

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	defaultGCPercent = 100
	maxGCPercent     = 200
	// minGarbage is how much a small heap may grow before it is collected. A collection of the heap costs as
	// much as a collection of the devices, and most of that cost does not depend on the amount of garbage.
	minGarbage = 6 << 20
)

// adjustGCPercent runs again after each garbage collection.
func adjustGCPercent(current int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	wanted := gcPercent(live[0].Value.Uint64())
	if wanted != current {
		debug.SetGCPercent(wanted)
	}
	runtime.AddCleanup(new(*byte), adjustGCPercent, wanted)
}

// gcPercent changes in steps of 10, because each change stops all goroutines.
func gcPercent(liveBytes uint64) int {
	percent := min(100*minGarbage/max(liveBytes, 1), maxGCPercent)
	return max(int(percent-percent%10), defaultGCPercent)
}
