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

// marker is the environment variable that tells a process which probe it is.
const marker = "DEVICE_HEALTH_PROBE"

// positionMarker is set for a probe that has a position file.
const positionMarker = marker + "_POSITION"

const (
	// maxHold is the longest that [Parent.Hold] keeps a message.
	maxHold = 20 * time.Millisecond
	// batchSize is how much a pipe accepts without blocking.
	batchSize = 64 << 10
)
