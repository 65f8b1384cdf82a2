//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

// BenchmarkAnswers times each way of querying health. A command is timed from its start to its exit. ns/op is the
// median.
func BenchmarkAnswers(b *testing.B) {
	for _, size := range []struct{ gpus, processes, targets int }{{8, 200, 100}, {80, 2000, 1000}} {
		b.Run(fmt.Sprintf("%d GPUs, %d processes, %d targets", size.gpus, size.processes, size.targets), func(b *testing.B) {
			tenants, root := nvmltest.ContainerProcesses(b, size.gpus, size.processes)
			nvmltest.New(b, append(nvmltest.H100s(size.gpus), tenants...))
			s := newTestHost(b)
			s.watch("", receiverWith("{collection_interval: 10s, backends: {cuda: }, workloads: {max_processes: 2000}, root_path: "+root+"}"))
			for i := range size.targets {
				require.NoError(b, s.api.Register(b.Context(), fmt.Sprint("job-", i), client.Registration{}))
			}
			eventually(b, func() bool { return s.cli("check").Run() == nil })
			s.expectCLI("check", 0, fmt.Sprintf("^fit: %d devices", size.gpus))

			timeAnswers(b, "client.Devices", func() error { _, err := s.api.Devices(b.Context()); return err })
			timeAnswers(b, "client.Targets", func() error { _, err := s.api.Targets(b.Context()); return err })
			for _, line := range []string{"status", "status --json", "check", "check --target job-1", "doctor"} {
				timeAnswers(b, line, func() error { return s.cli(strings.Fields(line)...).Run() })
			}
			timeAnswers(b, "check --local", func() error { return s.cli("check", "--local", "--backends", "cuda").Run() })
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
				s := newTestHost(b)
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

// timeAnswers runs a benchmark of how long one question takes.
func timeAnswers(b *testing.B, name string, ask func() error) {
	b.Run(name, func(b *testing.B) {
		var times []time.Duration
		for b.Loop() {
			began := time.Now()
			require.NoError(b, ask())
			times = append(times, time.Since(began))
		}
		reportDelays(b, times)
	})
}
