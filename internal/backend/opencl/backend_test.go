//go:build linux && cgo

package opencl

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	cl "github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/opencltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig runs a backend, and is its sink.
type rig struct {
	*Backend
	tb     testing.TB
	due    chan struct{}
	latest backend.Report
}

func (r *rig) Report(report backend.Report) { r.latest = report }
func (*rig) Error(device.Error)             {}

func run(tb testing.TB, named bool) *rig {
	r := &rig{tb: tb, due: make(chan struct{}), Backend: New(Config{Interval: time.Hour, InitTimeout: time.Hour}, backend.Settings{
		Interval: time.Second, RootPath: tb.TempDir(), Named: named, Logger: zap.NewNop(),
		Wanted: func(identity *device.Identity) bool { return identity.Name != "unwanted" },
	})}
	var running sync.WaitGroup
	running.Go(func() { r.Run(tb.Context(), r.due, r) })
	tb.Cleanup(running.Wait)
	return r
}

func (r *rig) collect() (report backend.Report) {
	r.due <- struct{}{}
	require.NoError(r.tb, r.commands.Do(context.Background(), func() { report = r.latest }))
	return report
}

func (r *rig) complete() (report backend.Report) {
	require.Eventually(r.tb, func() bool { report = r.collect(); return report.Complete }, telemetrytest.Patience, time.Millisecond)
	return report
}

func TestUnwantedDevicesAreNotReported(t *testing.T) {
	cl.New(t, cl.With(cl.GPU("", "unwanted"), cl.CPU("Xeon")))
	report := run(t, true).complete()
	require.Len(t, report.Devices, 1)
	assert.Equal(t, "cpu", report.Devices[0].ID)
}

func TestFindingNothingIsSilentUnlessNamed(t *testing.T) {
	cl.New(t)
	report := run(t, false).complete()
	assert.Equal(t, backend.Absent, report.Presence)
	assert.Zero(t, report.Problem)
}

func TestPauseEndsTheProbeAndHoldsTheNextBack(t *testing.T) { // D6
	library := cl.New(t)
	library.Fail(cl.Hang)
	r, ctx := run(t, true), t.Context()
	require.Eventually(t, func() bool { return len(library.Loads()) == 1 }, telemetrytest.Patience, time.Millisecond)
	require.NoError(t, r.Pause(ctx, backend.Operator, time.Hour))
	assert.NoDirExists(t, "/proc/"+library.Loads()[0])

	library.Set(cl.With(cl.CPU("Xeon")))
	require.NoError(t, r.Pause(ctx, backend.Recovery, time.Hour))
	require.NoError(t, r.Resume(ctx, backend.Recovery))
	assert.Never(t, func() bool { return len(library.Loads()) > 1 }, 200*time.Millisecond, 10*time.Millisecond)
	assert.Equal(t, device.ReasonPaused, r.collect().Problem.Reason)
	require.NoError(t, r.Resume(ctx, backend.Operator))
	r.complete()

	require.NoError(t, r.Pause(ctx, backend.Operator, time.Hour))
	paused := r.collect().Devices[0]
	assert.Equal(t, device.ReasonPaused, paused.Outage.Reason)
	assert.Empty(t, paused.Readings)
	require.NoError(t, r.Pause(ctx, backend.Operator, time.Millisecond))
	assert.NotEmpty(t, r.complete().Devices[0].Readings, "a pause runs out")
}

// BenchmarkOpenCL measures a probe, from its start to its end, and a collection between two.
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
				require.Len(b, ask(b.Context(), time.Minute).devices, count)
			}
		})
		b.Run(fmt.Sprint("collection/", count, "GPUs"), func(b *testing.B) {
			r := run(b, true)
			require.Len(b, r.complete().Devices, count)
			b.ReportAllocs()
			for b.Loop() {
				r.collect()
			}
		})
	}
}
