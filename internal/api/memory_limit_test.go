package api

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMemoryLimitFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	awaitLimit := func(lowest, highest int64) {
		require.Eventually(t, func() bool {
			runtime.GC()
			limit := debug.SetMemoryLimit(-1)
			return lowest <= limit && limit <= highest
		}, time.Minute, time.Millisecond)
	}
	stop := LimitMemory()
	first := make([]byte, 64<<20)
	awaitLimit(80<<20, 127<<20)
	second := make([]byte, 64<<20)
	awaitLimit(math.MaxInt64, math.MaxInt64)
	runtime.KeepAlive(first)
	runtime.KeepAlive(second)
	awaitLimit(minMemoryLimit, 64<<20)
	stop()
	assert.EqualValues(t, math.MaxInt64, debug.SetMemoryLimit(-1))

	debug.SetMemoryLimit(1 << 30)
	LimitMemory()()
	assert.EqualValues(t, 1<<30, debug.SetMemoryLimit(-1), "another component's limit stays")
}
