// Package probe runs code that calls a vendor's library in a child process.
//
// A failing device hangs or crashes whatever calls its library, a missing symbol
// ends the process, and a library once loaded cannot be replaced by a newer one.
// A child can be killed and started again; the collector cannot.
//
// The child is this same executable, which [Serve] diverts before main begins.
// The two exchange gob-encoded values over the child's standard input and output.
package probe

import "time"

// marker is the environment variable that names the probe a process is to be.
const marker = "DEVICE_HEALTH_PROBE"

// noteMarker is set for a probe that has a note.
const noteMarker = marker + "_NOTE"

const (
	// HoldFor is the longest that [Parent.Hold] keeps a message back.
	HoldFor = 20 * time.Millisecond
	// batchSize is what a pipe takes without blocking.
	batchSize = 64 << 10
)
