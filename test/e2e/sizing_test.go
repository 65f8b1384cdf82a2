//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// variedH100s returns a scenario of H100s with realistic ids and different readings. Identical GPUs would compress unrealistically
// well.
func variedH100s(count int) []string {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	lines := nvmltest.H100s(count)
	for gpu := range count {
		used := random.Int64N(60 << 30)
		add := func(format string, values ...any) {
			lines = append(lines, fmt.Sprint(gpu, " ")+fmt.Sprintf(format, values...))
		}
		add("GetUUID GPU-%s", uuid.Must(uuid.NewRandomFromReader(source)))
		add("GetTemperature %d", 50+random.IntN(20))
		add("GetUtilizationRates %d %d", 60+random.IntN(40), random.IntN(100))
		add("GetMemoryInfo_v2 %d %d %d %d", int64(80<<30), used, 80<<30-512<<20-used, 512<<20)
		add("Field/185 %d", 300_000+random.IntN(400_000))
		for _, field := range []string{"83", "74", "269", "138/0-17", "139/0-17"} {
			add("Field/%s %d", field, random.Int64N(1e12))
		}
		for _, field := range []int{1001, 1002, 1003, 1005, 1010, 1011, 1012, 1013, 1020, 1021} {
			add("Field/%d %f", field, 100*random.Float64())
		}
	}
	return lines
}

// collectOnce returns one complete collection of a node with the shipped configuration, as OTLP and as a Prometheus page.
func collectOnce(b *testing.B, scenario []string) (pmetric.Metrics, string) {
	n := newFleetNode(b, "gpu-node-00001", scenario...)
	address := ownAddress(b)
	n.touch("kmsg")
	c := n.start([]string{"PROMETHEUS_LISTEN=" + address}, receiverWith("{collection_interval: 1s}"),
		"service::pipelines::metrics::exporters: [prometheus, otlp_grpc]")
	n.Next("cpu", 4)
	page, err := get("http://" + address + "/metrics")
	require.NoError(b, err)
	c.end(syscall.SIGKILL)
	require.Equal(b, n.LastBatch().DataPointCount(), countPrometheusSeries(page))
	return n.LastBatch(), page
}

func countPrometheusSeries(page string) int {
	return strings.Count(page, "\n") - strings.Count(page, "\n#") - 1
}

func gzipSize(b *testing.B, content []byte) int {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(content)
	require.NoError(b, err)
	require.NoError(b, writer.Close())
	return compressed.Len()
}

// BenchmarkSizeOfANode measures the size of one collection. For the size per GPU, divide the difference between two rows by their
// difference in GPUs.
func BenchmarkSizeOfANode(b *testing.B) {
	for _, c := range []struct {
		name     string
		scenario []string
	}{
		{"gpus=0", variedH100s(0)},
		{"gpus=1", variedH100s(1)},
		{"gpus=8", variedH100s(8)},
		{"gpus=1,instances=7", append(variedH100s(1), nvmltest.MIG(0, 7)...)},
	} {
		b.Run(c.name, func(b *testing.B) {
			batch, page := collectOnce(b, c.scenario)
			var request []byte
			for b.Loop() {
				var err error
				request, err = pmetricotlp.NewExportRequestFromMetrics(batch).MarshalProto()
				require.NoError(b, err)
			}
			for unit, size := range map[string]int{
				"ns/op": 0, "series": countPrometheusSeries(page), "otlp-B": len(request), "otlp-gzip-B": gzipSize(b, request),
				"page-B": len(page), "page-gzip-B": gzipSize(b, []byte(page)),
			} {
				b.ReportMetric(float64(size), unit)
			}
		})
	}
}

// measureGateway sends a node's collection to a gateway under many host names. One operation is one export from each node, and
// then a call of afterExports. ns/op is the gateway's CPU time for one operation.
func measureGateway(b *testing.B, batch pmetric.Metrics, nodes int, environment []string, afterExports func()) {
	address := ownAddress(b)
	// No series may expire, even on a slow machine.
	pid := startGateway(b, address, environment, "exporters::prometheus::metric_expiration: 1h").Process.Pid
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(b, err)
	defer connection.Close()

	before := telemetrytest.CPUTime(b, pid)
	for b.Loop() {
		for node := range nodes {
			for _, resource := range batch.ResourceMetrics().All() {
				resource.Resource().Attributes().PutStr("host.name", fmt.Sprintf("gpu-node-%05d", node))
			}
			_, err = pmetricotlp.NewGRPCClient(connection).Export(b.Context(), pmetricotlp.NewExportRequestFromMetrics(batch), grpc.UseCompressor("gzip"))
			require.NoError(b, err)
		}
		afterExports()
	}
	b.ReportMetric(float64(telemetrytest.CPUTime(b, pid)-before)/float64(b.N), "ns/op")
	proc, err := procfs.NewProc(pid)
	require.NoError(b, err)
	memory, err := proc.NewStatus()
	require.NoError(b, err)
	b.ReportMetric(float64(memory.VmHWM)/(1<<20), "peak-MiB")
}

// BenchmarkSizeOfAGateway measures a gateway for nodes with eight GPUs each.
func BenchmarkSizeOfAGateway(b *testing.B) {
	batch, _ := collectOnce(b, variedH100s(8))
	for _, nodes := range []int{25, 250} {
		b.Run(fmt.Sprint("scraped/nodes=", nodes), func(b *testing.B) {
			address := ownAddress(b)
			var scraping time.Duration
			measureGateway(b, batch, nodes, []string{"PROMETHEUS_LISTEN=" + address}, func() {
				began := time.Now()
				page, err := get("http://" + address + "/metrics")
				scraping += time.Since(began)
				require.NoError(b, err)
				require.Equal(b, nodes*batch.DataPointCount(), countPrometheusSeries(page))
			})
			b.ReportMetric(scraping.Seconds()/float64(b.N), "scrape-s")
			b.ReportMetric(float64(nodes*batch.DataPointCount()), "series")
		})
		b.Run(fmt.Sprint("forwarding/nodes=", nodes), func(b *testing.B) {
			var requests atomic.Int64
			backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if _, err := io.Copy(io.Discard, r.Body); err == nil {
					requests.Add(1)
				}
			}))
			defer backend.Close()
			measureGateway(b, batch, nodes, []string{"METRICS_EXPORTER=otlp_http", "BACKEND_URL=" + backend.URL}, func() {
				require.EqualValues(b, nodes, requests.Swap(0))
			})
		})
	}
}
