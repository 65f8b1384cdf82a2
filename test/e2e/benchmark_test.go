//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

// BenchmarkXidToEvent measures the time from a GPU error until its event arrives over OTLP.
func BenchmarkXidToEvent(b *testing.B) {
	for _, c := range []struct {
		name                  string
		readsLog, inKernelLog bool
	}{{"nvml", false, false}, {"kernel", true, true}, {"nvml_while_the_kernel_is_silent", true, false}} {
		b.Run(c.name, func(b *testing.B) {
			driver := nvmltest.New(b, nvmltest.H100s(8))
			s := newTestHost(b)
			require.NoError(b, syscall.Mkfifo(s.path("kmsg"), 0o600))
			log := s.kernelLog()
			s.watch("", withGPUsAndLog, receiverWith(fmt.Sprintf("{collection_interval: 1s, kernel_log: {enabled: %v}}", c.readsLog)))
			s.Next(gpu0, 1)
			var delays []time.Duration
			for b.Loop() {
				time.Sleep(50 * time.Millisecond)
				began := time.Now()
				if c.inKernelLog {
					log.write(xid(0, 13))
				} else {
					driver.Add("0 Xid 13")
				}
				delays = append(delays, s.AwaitEvents("device.error", len(delays)+1)[len(delays)].Received.Sub(began))
			}
			reportDelays(b, delays)
		})
	}
}

// BenchmarkXidBurst measures the time until events have counted all of 100,000 kernel log lines.
func BenchmarkXidBurst(b *testing.B) {
	const lines = 100_000
	nvmltest.New(b, nvmltest.H100s(8))
	s := newTestHost(b)
	require.NoError(b, syscall.Mkfifo(s.path("kmsg"), 0o600))
	log := s.kernelLog()
	burst := make([]string, lines)
	for i := range burst {
		burst[i] = xid(i%8, 45)
	}
	collector, err := process.NewProcess(int32(s.watch("", withGPUsAndLog).Process.Pid))
	require.NoError(b, err)
	resident := func() float64 {
		memory, err := collector.MemoryInfo()
		require.NoError(b, err)
		return float64(memory.RSS) / (1 << 20)
	}
	s.Next(gpu0, 30)
	before := resident()
	sent := 0
	for b.Loop() {
		log.write(burst...)
		sent += lines
		eventually(b, func() bool { return errorCounts(s.Recorder)["45"] == sent })
	}
	s.Next(gpu0, 2)
	var gap time.Duration
	for history := s.History(gpu0)[29:]; len(history) > 1; history = history[1:] {
		gap = max(gap, history[1].Time.Sub(history[0].Time))
	}
	b.ReportMetric(resident()-before, "grown-MiB")
	b.ReportMetric(float64(len(s.Events("device.error")))/float64(b.N), "events/op")
	b.ReportMetric(float64(gap.Milliseconds()), "longest-gap-ms")
}

// reportDelays reports the median as ns/op, and the 99th percentile.
func reportDelays(b *testing.B, delays []time.Duration) {
	slices.Sort(delays)
	b.ReportMetric(float64(delays[len(delays)/2]), "ns/op")
	b.ReportMetric(float64(delays[len(delays)*99/100]), "p99-ns")
}
