//go:build linux

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var (
	library     = flag.String("nvml", "", "the directory of a libnvidia-ml.so.1 to measure on, in place of the stand-in")
	peer        = flag.String("peer", "", "the nvidia_gpu_exporter executable to compare with")
	hostmetrics = flag.String("hostmetrics", "", "a collector with the hostmetrics receiver, to compare with")
)

// pace is just over the 100 ms that two of GPM's samples must be apart.
const pace = 110 * time.Millisecond

func useLibrary(b *testing.B) {
	if *library == "" {
		nvmltest.New(b, nvmltest.H100s(8))
	} else {
		b.Setenv("LD_LIBRARY_PATH", *library)
	}
}

// contender starts a program, and returns the function that waits for its next collection.
type contender func(*testing.B) (p *program, collect func() (series int))

// cost is what a program and its probes take for each collection.
type cost struct {
	cpu        time.Duration
	series     int
	privateMiB float64
}

func (start contender) measure(b *testing.B, warmUps, collections int) (c cost) {
	p, collect := start(b)
	defer p.end(syscall.SIGKILL)
	for range warmUps {
		collect()
	}
	pids := append(telemetrytest.Probes(b, p.Process.Pid), p.Process.Pid)
	before := telemetrytest.CPUTime(b, pids...)
	for range collections {
		c.series = max(c.series, collect())
	}
	c.cpu = (telemetrytest.CPUTime(b, pids...) - before) / time.Duration(collections)
	for _, pid := range pids {
		memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfoEx()
		require.NoError(b, err)
		c.privateMiB += float64(memory.RSS-memory.Shared) / (1 << 20)
	}
	return c
}

type pointCounter struct {
	consumertest.LogsSink
	batches chan int
}

func (c *pointCounter) ConsumeMetrics(ctx context.Context, metrics pmetric.Metrics) error {
	select {
	case c.batches <- metrics.DataPointCount():
	case <-ctx.Done():
	}
	return nil
}

// overOTLP is a collector with one receiver, and the exporter's defaults but for compression.
func overOTLP(executable, receiver, settings, compression string) contender {
	return func(b *testing.B) (*program, func() int) {
		counter := &pointCounter{batches: make(chan int)}
		config := fmt.Sprintf(`yaml:{receivers: {%[1]s: {%[2]s}}, exporters: {otlp_grpc: {endpoint: %[3]q, tls: {insecure: true}, compression: %[4]s}},
			service: {telemetry: {metrics: {level: none}}, pipelines: {metrics: {receivers: [%[1]s], exporters: [otlp_grpc]}}}}`,
			receiver, settings, serveOTLP(b, counter), compression)
		p := run(b, exec.Command(executable, "--config", strings.Join(strings.Fields(config), " ")))
		return p, func() (series int) {
			select {
			case series = <-counter.batches:
			case <-p.exited:
				b.Fatal("it has exited")
			}
			return series
		}
	}
}

func gpuExporter(b *testing.B) (*program, func() int) {
	address := freeAddress(b)
	p := run(b, exec.Command(*peer, "--collect.backend=nvml", "--web.listen-address="+address))
	url := "http://" + address + "/metrics"
	eventually(b, func() bool {
		_, err := get(url)
		return err == nil
	})
	ticks := time.Tick(pace)
	return p, func() int {
		<-ticks
		page, err := get(url)
		require.NoError(b, err)
		return strings.Count(page, "\n") - strings.Count(page, "\n#") - 1
	}
}

type side struct {
	name  string
	start contender
}

// compare runs the sides in turn, once per iteration, and prints each one's median against the first's.
func compare(b *testing.B, sides ...side) {
	costs := make([][]cost, len(sides))
	for b.Loop() {
		for i, s := range sides {
			costs[i] = append(costs[i], s.start.measure(b, 20, 100))
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n\tseries\tCPU\trange\tratio\tprivate")
	for i, s := range sides {
		slices.SortFunc(costs[i], func(x, y cost) int { return int(x.cpu - y.cpu) })
		median, ms := costs[i][b.N/2], func(c cost) float64 { return c.cpu.Seconds() * 1e3 }
		fmt.Fprintf(table, "%s\t%d\t%.2f ms\t%.2f-%.2f\t%.2f\t%.1f MiB\n",
			s.name, median.series, ms(median), ms(costs[i][0]), ms(costs[i][b.N-1]), ms(median)/ms(costs[0][b.N/2]), median.privateMiB)
		if i == 1 {
			b.ReportMetric(float64(median.cpu), "ns/op")
		}
	}
	require.NoError(b, table.Flush())
}

func ours(settings, compression string) contender {
	return overOTLP(binary, "device_health", "collection_interval: "+pace.String()+", "+settings, compression)
}

// BenchmarkPeers gives the CPU time of a whole collector and its probe for each collection, with default metrics.
func BenchmarkPeers(b *testing.B) {
	b.Run("GPUs", func(b *testing.B) {
		if *peer == "" {
			b.Skip("there is no -peer")
		}
		useLibrary(b)
		compare(b, side{"nvidia_gpu_exporter", gpuExporter},
			side{"defaults", ours("", "none")}, side{"cuda alone", ours("backends: {cuda: }", "none")}, side{"defaults, gzip", ours("", "gzip")})
	})
	// As the systemd unit and the Helm chart have it.
	b.Run("GPUsOnOneProcessor", func(b *testing.B) {
		if *peer == "" {
			b.Skip("there is no -peer")
		}
		useLibrary(b)
		b.Setenv("GOMAXPROCS", "1")
		compare(b, side{"nvidia_gpu_exporter", gpuExporter}, side{"defaults", ours("", "none")})
	})
	b.Run("Host", func(b *testing.B) {
		if *hostmetrics == "" {
			b.Skip("there is no -hostmetrics")
		}
		compare(b, side{"hostmetrics: cpu, memory, load", overOTLP(*hostmetrics, "hostmetrics", "collection_interval: "+pace.String()+", scrapers: {cpu: , memory: , load: }", "none")},
			side{"cpu, the host alone", ours("backends: {cpu: {self: false}}", "none")}, side{"cpu, with its own process", ours("backends: {cpu: }", "none")})
	})
}

// BenchmarkDefaultInterval gives the share of a core that a collector with no settings takes, over some of its collections.
func BenchmarkDefaultInterval(b *testing.B) {
	useLibrary(b)
	for b.Loop() {
		c := overOTLP(binary, "device_health", "", "gzip").measure(b, 2, 13)
		b.ReportMetric(float64(c.cpu), "ns/op")
		b.ReportMetric(100*c.cpu.Seconds()/10, "%-of-a-core")
		b.ReportMetric(c.privateMiB, "private-MiB")
	}
}
