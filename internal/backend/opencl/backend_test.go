//go:build linux && cgo

package opencl

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/backendtest"
	cl "github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/opencltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newBackend(tb testing.TB) *Backend {
	return New(Config{Interval: time.Hour, InitTimeout: time.Hour}, backend.Settings{Root: host.Root(tb.TempDir()), Logger: zap.NewNop()})
}

func TestReadsRepeatTheLastResultUntilTheIntervalHasPassed(t *testing.T) {
	library := cl.New(t, cl.With(cl.CPU("Xeon")))
	b := newBackend(t)
	for range 3 {
		result, err := b.Read(t.Context(), backendtest.NoProgress{})
		require.NoError(t, err)
		require.Len(t, result.Observations, 1)
		assert.Equal(t, "cpu", result.Observations[0].ID)
	}
	assert.Len(t, library.Loads(), 1)
}

func TestPauseEndsTheProbeAndResumeStartsAnother(t *testing.T) {
	library := cl.New(t)
	library.Fail(cl.Hang)
	r := backendtest.Run(t, backendtest.Settings(), &Description, newBackend(t))
	require.Eventually(t, func() bool { return len(library.Loads()) == 1 }, telemetrytest.Timeout, time.Millisecond)

	require.NoError(t, r.Pause(t.Context(), runner.Operator, time.Hour))
	assert.NoDirExists(t, "/proc/"+library.Loads()[0])
	library.Set(cl.With(cl.CPU("Xeon")))
	require.NoError(t, r.Resume(t.Context(), runner.Operator))
	require.Eventually(t, func() bool { return len(r.Latest("cpu").Readings) > 0 }, telemetrytest.Timeout, time.Millisecond)
	assert.Len(t, library.Loads(), 2)
}

// BenchmarkOpenCL measures a whole probe, and a collection that reuses the last probe's result.
func BenchmarkOpenCL(b *testing.B) {
	for _, count := range []int{8, 80} {
		var gpus []cl.Device
		for i := range count {
			gpus = append(gpus, cl.NVIDIA("H100", fmt.Sprintf("%032x", i+1)).At(fmt.Sprintf("0000:%02x:00.0", i+1)))
		}
		cl.New(b, cl.With(gpus...))
		b.Run(fmt.Sprint("probe/", count, "GPUs"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.Len(b, runProbe(b.Context()).devices, count)
			}
		})
		b.Run(fmt.Sprint("collection/", count, "GPUs"), func(b *testing.B) {
			backendtest.BenchmarkReads(b, &Description, newBackend(b))
		})
	}
}
