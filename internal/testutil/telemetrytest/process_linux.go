package telemetrytest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/measure"
)

// CPUTime is [measure.CPUTime], and fails the test on an error.
func CPUTime(tb testing.TB, pids ...int) time.Duration {
	tb.Helper()
	total, err := measure.CPUTime(pids...)
	require.NoError(tb, err)
	return total
}

// PrivateMiB is [measure.PrivateMiB], and fails the test on an error.
func PrivateMiB(tb testing.TB, pids ...int) float64 {
	tb.Helper()
	total, err := measure.PrivateMiB(pids...)
	require.NoError(tb, err)
	return total
}
