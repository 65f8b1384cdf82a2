//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/captures"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/rdmatest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var nodeExporter = flag.String("node-exporter", "", "the node_exporter executable to compare the rdma backend with")

// hostWithPorts returns a root with copies of the nine captured ports.
func hostWithPorts(b *testing.B, copies int) string {
	capture := captures.Path(b, "infiniband/h100")
	host := rdmatest.Host{TB: b, Root: telemetrytest.HostRunning(b, nil)}
	cards, err := os.ReadDir(capture)
	require.NoError(b, err)
	for n := range copies * len(cards) {
		require.NoError(b, os.CopyFS(host.Path(fmt.Sprint("mlx5_", n)), os.DirFS(filepath.Join(capture, cards[n%len(cards)].Name()))))
	}
	return host.Root
}

func nodeExporterOn(root string, flags ...string) benchmarkSubject {
	return func(b *testing.B) (*program, func() int) {
		address := freeAddress(b)
		common := []string{"--collector.disable-defaults", "--web.disable-exporter-metrics", "--path.sysfs=" + root + "/sys", "--web.listen-address=" + address}
		return scraped(b, run(b, exec.Command(*nodeExporter, append(common, flags...)...)), address)
	}
}

// BenchmarkRDMA measures the CPU time that ports add to one collection of a whole collector, and to one scrape of node_exporter.
func BenchmarkRDMA(b *testing.B) {
	if *nodeExporter == "" {
		b.Skip("-node-exporter is not set")
	}
	none, nine, ninety := hostWithPorts(b, 0), hostWithPorts(b, 1), hostWithPorts(b, 10)
	collector := func(root, backends string) benchmarkSubject {
		return deviceHealthCollector("kernel_log: {enabled: false}, root_path: "+root+", backends: {cpu: {self: false}"+backends+"}", "none")
	}
	subjects := []benchmarkSubject{
		nodeExporterOn(nine), nodeExporterOn(nine, "--collector.infiniband"),
		collector(none, ""), collector(nine, ", rdma: "), collector(ninety, ", rdma: "),
	}
	costs := make([][]time.Duration, len(subjects))
	for b.Loop() {
		for i, subject := range subjects {
			costs[i] = append(costs[i], subject.measure(b, 10, 50).cpu)
		}
	}
	median := func(subject int) float64 { return float64(slices.Sorted(slices.Values(costs[subject]))[b.N/2]) }
	peerAdds, nineAdd := median(1)-median(0), median(3)-median(2)
	b.ReportMetric(nineAdd, "ns/op")
	b.ReportMetric(median(4)-median(2), "ns/90-ports")
	b.ReportMetric(peerAdds, "ns/node_exporter")
	b.ReportMetric(nineAdd/peerAdds, "ratio")
}
