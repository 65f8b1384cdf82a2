//go:build linux

package devicehealthreceiver

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/telemetrytest"
)

// BenchmarkCollection measures one collection, from the driver calls to the
// encoded OTLP request. Its ns/op is the CPU time of the receiver and its probe.
// It is paced, because PCIe traffic is read no more often than every 100 ms.
func BenchmarkCollection(b *testing.B) {
	for _, gpus := range []int{0, 8, 80} {
		name, backends := fmt.Sprint(gpus, "GPUs"), cudaOnly
		if gpus == 0 {
			name, backends = "CPU", "backends: {cpu: }"
		}
		b.Run(name, func(b *testing.B) {
			nvmltest.New(b, nvmltest.H100s(gpus))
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
			startWith(b, encode, nil, backends, "collection_interval: 110ms")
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
