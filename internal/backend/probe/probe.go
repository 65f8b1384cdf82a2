// Package probe runs code that calls a vendor's library in a child process.
//
// A failing device hangs or crashes whatever calls its library, a missing symbol
// ends the process, and a library once loaded cannot be replaced by a newer one.
// A child can be killed and started again without stopping the collector.
//
// The child is this same executable, in which [Serve] runs the probe instead of main.
// The two exchange gob-encoded values over the child's standard input and output.
package probe

import "time"

// probeNameEnv is the environment variable that tells a process which probe it is.
const probeNameEnv = "DEVICE_HEALTH_PROBE"

// hasPositionEnv is the environment variable that tells a probe that it has a file for [Parent.SetPosition].
const hasPositionEnv = probeNameEnv + "_POSITION"

const (
	// maxHold is the longest that [Parent.Hold] delays a message.
	maxHold = 20 * time.Millisecond
	// batchSize is how much a pipe accepts without blocking.
	batchSize = 64 << 10
)
