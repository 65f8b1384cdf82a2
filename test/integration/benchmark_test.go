//go:build linux

package integration

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// BenchmarkCollection measures one collection, from the driver calls to the
// encoded OTLP request. Its ns/op is the CPU time of the receiver and its probe.
// It waits between collections, because PCIe traffic is read no more often than every 100 ms.
func BenchmarkCollection(b *testing.B) {
	for _, c := range []struct {
		name                       string
		gpus, instances, processes int
		jobs                       bool
	}{
		{"CPU", 0, 0, 0, true},
		{"8GPUs", 8, 0, 0, true},
		{"80GPUs", 80, 0, 0, true},
		{"7MIGInstances", 1, 7, 0, true},
		{"56MIGInstances", 8, 7, 0, true},
		{"8Jobs", 8, 0, 8, true},
		{"8JobsUnwatched", 8, 0, 8, false},
		{"80Jobs", 80, 0, 80, true},
		{"80JobsUnwatched", 80, 0, 80, false},
		{"200Processes", 8, 0, 200, true},
		{"2000Processes", 80, 0, 2000, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			scenario := nvmltest.H100s(c.gpus)
			settings := []string{cudaOnly, "collection_interval: 110ms", fmt.Sprint("watchdog::jobs::enabled: ", c.jobs)}
			if c.gpus == 0 {
				settings[0] = "backends: {cpu: }"
			}
			for gpu := 0; gpu < c.gpus && c.instances > 0; gpu++ {
				scenario = append(scenario, nvmltest.MIG(gpu, c.instances)...)
			}
			if c.processes > 0 {
				lines, root := nvmltest.ContainerProcesses(b, c.gpus, c.processes)
				scenario = append(scenario, lines...)
				settings = append(settings, "root_path: "+root, "workloads: {max_processes: 2000}", "collection_interval: 300ms")
			}
			nvmltest.New(b, scenario)
			type request struct{ points, bytes int }
			requests := make(chan request)
			encode, err := consumer.NewMetrics(func(ctx context.Context, metrics pmetric.Metrics) error {
				encoded, err := pmetricotlp.NewExportRequestFromMetrics(metrics).MarshalProto()
				select {
				case requests <- request{metrics.DataPointCount(), len(encoded)}:
				case <-ctx.Done():
				}
				return err
			})
			require.NoError(b, err)
			startWith(b, encode, nil, settings...)
			var last request
			for range 10 {
				last = <-requests
			}

			pids := append(telemetrytest.Probes(b, os.Getpid()), os.Getpid())
			before := telemetrytest.CPUTime(b, pids...)
			b.ReportAllocs()
			for b.Loop() {
				last = <-requests
			}
			b.ReportMetric(float64(telemetrytest.CPUTime(b, pids...)-before)/float64(b.N), "ns/op")
			b.ReportMetric(float64(last.points), "points")
			b.ReportMetric(float64(last.bytes), "request-bytes")
		})
	}
}
