//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/nvmltest"
)

// BenchmarkCLIStatus times the whole program, from its start to its exit.
func BenchmarkCLIStatus(b *testing.B) {
	for _, size := range []struct{ gpus, targets int }{{8, 100}, {80, 1000}} {
		b.Run(fmt.Sprintf("%d GPUs, %d targets", size.gpus, size.targets), func(b *testing.B) {
			nvmltest.New(b, nvmltest.H100s(size.gpus))
			s := newSite(b)
			s.watch("", receiverWith("{collection_interval: 10s, backends: {cuda: }}"))
			for i := range size.targets {
				require.NoError(b, s.api.Register(b.Context(), fmt.Sprint("job-", i), client.Registration{}))
			}
			eventually(b, func() bool { return s.cli("check").Run() == nil })
			s.says("check", 0, fmt.Sprintf("^fit: %d devices", size.gpus))
			var times []time.Duration
			var cpu time.Duration
			for b.Loop() {
				began, command := time.Now(), s.cli("status")
				require.NoError(b, command.Run())
				times, cpu = append(times, time.Since(began)), cpu+command.ProcessState.UserTime()+command.ProcessState.SystemTime()
			}
			slices.Sort(times)
			b.ReportMetric(cpu.Seconds()*1e3/float64(len(times)), "cpu-ms")
			b.ReportMetric(times[len(times)/2].Seconds()*1e3, "median-ms")
			b.ReportMetric(times[len(times)*95/100].Seconds()*1e3, "p95-ms")
		})
	}
}

// BenchmarkCLIRun compares commands that write into a pipe as fast as they can, with and without run.
func BenchmarkCLIRun(b *testing.B) {
	for _, load := range []struct {
		name, script string
		size         int64
	}{
		{"nothing", "true", 0},
		{"blocks", "dd if=/dev/zero bs=64k count=8192 status=none", 512 << 20},
		{"lines", "dd if=/dev/zero bs=80 count=500000 status=none", 80 * 500000},
	} {
		for _, watched := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/watched=%v", load.name, watched), func(b *testing.B) {
				s := newSite(b)
				b.SetBytes(load.size)
				for b.Loop() {
					command := exec.Command("sh", "-c", load.script)
					if watched {
						command = s.job(time.Hour, "", load.script)
					}
					command.Stdout = io.Discard
					require.NoError(b, command.Run())
				}
			})
		}
	}
}
