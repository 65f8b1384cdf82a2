package telemetrytest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// CPUTime is the CPU time that some live processes have used, to the nanosecond.
func CPUTime(tb testing.TB, pids ...int) (total time.Duration) {
	tb.Helper()
	for _, pid := range pids {
		// This is how clock_getcpuclockid names a process's clock.
		var used unix.Timespec
		require.NoError(tb, unix.ClockGettime(int32(^pid<<3|2), &used))
		total += time.Duration(used.Nano())
	}
	return total
}
