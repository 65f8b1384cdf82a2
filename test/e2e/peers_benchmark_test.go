//go:build linux

package e2e

import (
	"context"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var (
	nvmlDirectory  = flag.String("nvml", "", "the directory of a libnvidia-ml.so.1 to use instead of the stand-in")
	peer           = flag.String("peer", "", "the nvidia_gpu_exporter executable to compare with")
	earlierRelease = flag.String("release", "", "the collector of an earlier release, to compare with")
	hostmetrics    = flag.String("hostmetrics", "", "a collector with the hostmetrics receiver, to compare with")
)

// peerInterval is just over 100 ms, the minimum time between two GPM samples.
const peerInterval = 110 * time.Millisecond

func useLibrary(b *testing.B) {
	if *nvmlDirectory == "" {
		nvmltest.New(b, nvmltest.H100s(8))
	} else {
		b.Setenv("LD_LIBRARY_PATH", *nvmlDirectory)
	}
}

// benchmarkSubject starts a program, and returns a function that waits for the program's next collection.
type benchmarkSubject func(*testing.B) (p *program, collect func() (series int))

// collectionCost is what a program and its probes use for one collection.
type collectionCost struct {
	cpu        time.Duration
	series     int
	privateMiB float64
}

func (start benchmarkSubject) measure(b *testing.B, warmUps, collections int) (c collectionCost) {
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
	c.privateMiB = telemetrytest.PrivateMiB(b, pids...)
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

// overOTLP is a collector with one receiver and an OTLP exporter. The exporter has its default settings, except for compression.
func overOTLP(executable, receiver, settings, compression string, layers ...string) benchmarkSubject {
	return func(b *testing.B) (*program, func() int) {
		counter := &pointCounter{batches: make(chan int)}
		config := fmt.Sprintf(`yaml:{receivers: {%[1]s: {%[2]s}}, exporters: {otlp_grpc: {endpoint: %[3]q, tls: {insecure: true}, compression: %[4]s}},
			service: {telemetry: {metrics: {level: none}}, pipelines: {metrics: {receivers: [%[1]s], exporters: [otlp_grpc]}}}}`,
			receiver, settings, serveOTLP(b, counter), compression)
		command := exec.Command(executable, "--config", strings.Join(strings.Fields(config), " "))
		for _, layer := range layers {
			command.Args = append(command.Args, "--config", "yaml:"+layer)
		}
		p := run(b, command)
		return p, func() (series int) {
			select {
			case series = <-counter.batches:
			case <-p.exited:
				b.Fatal("the collector has exited")
			}
			return series
		}
	}
}

func gpuExporter(variables ...string) benchmarkSubject {
	return func(b *testing.B) (*program, func() int) {
		address := freeAddress(b)
		command := exec.Command(*peer, "--collect.backend=nvml", "--web.listen-address="+address)
		command.Env = append(os.Environ(), variables...)
		return scraped(b, run(b, command), address)
	}
}

// scraped is a subject whose collections are scrapes of its address.
func scraped(b *testing.B, p *program, address string) (*program, func() int) {
	url := "http://" + address + "/metrics"
	eventually(b, func() bool {
		_, err := get(url)
		return err == nil
	})
	ticks := time.Tick(peerInterval)
	return p, func() int {
		<-ticks
		page, err := get(url)
		require.NoError(b, err)
		return countPrometheusSeries(page)
	}
}

type namedSubject struct {
	name  string
	start benchmarkSubject
}

// compareSubjects runs each subject once per iteration, and prints each subject's median.
// Its ratio is to the sum of the first few subjects, which are the peers.
func compareSubjects(b *testing.B, peers int, subjects ...namedSubject) {
	costs := make([][]collectionCost, len(subjects))
	for b.Loop() {
		for i, s := range subjects {
			costs[i] = append(costs[i], s.start.measure(b, 20, 150))
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n\tseries\tCPU\trange\tratio\tprivate")
	var peersCPU time.Duration
	for i := range subjects {
		slices.SortFunc(costs[i], func(x, y collectionCost) int { return int(x.cpu - y.cpu) })
		if i < peers {
			peersCPU += costs[i][b.N/2].cpu
		}
	}
	for i, s := range subjects {
		median := costs[i][b.N/2]
		ms := func(c collectionCost) float64 { return c.cpu.Seconds() * 1e3 }
		fmt.Fprintf(table, "%s\t%d\t%.2f ms\t%.2f-%.2f\t%.2f\t%.1f MiB\n",
			s.name, median.series, ms(median), ms(costs[i][0]), ms(costs[i][b.N-1]), float64(median.cpu)/float64(peersCPU), median.privateMiB)
		if i == peers {
			b.ReportMetric(float64(median.cpu), "ns/op")
		}
	}
	require.NoError(b, table.Flush())
}

func deviceHealthCollector(settings, compression string, layers ...string) benchmarkSubject {
	return overOTLP(binary, "device_health", "collection_interval: "+peerInterval.String()+", "+settings, compression, layers...)
}

// withEverything is a collector that also has storage and its history, the API, events over OTLP, the template for jobs, and the node condition.
func withEverything(b *testing.B, settings string) benchmarkSubject {
	apiServer := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	b.Cleanup(apiServer.Close)
	host, port, err := net.SplitHostPort(apiServer.Listener.Addr().String())
	require.NoError(b, err)
	b.Setenv("KUBERNETES_SERVICE_HOST", host)
	b.Setenv("KUBERNETES_SERVICE_PORT", port)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: apiServer.Certificate().Raw})
	dir := telemetrytest.Tree(b, b.TempDir(), map[string]string{"token": "token", "ca.crt": string(authority)})
	return deviceHealthCollector(settings, "none", fmt.Sprintf(`
extensions: {file_storage: {directory: %[1]s, fsync: true}}
receivers:
  device_health:
    storage: file_storage
    api: {endpoint: %[1]s/api.sock}
    node_condition: {service_account_path: %[1]s}
    watchdog: {jobs: {match: step, stall_timeout: 30m}}
service: {extensions: [file_storage], pipelines: {logs: {receivers: [device_health], exporters: [otlp_grpc]}}}`, dir))
}

// BenchmarkPeers measures the CPU time per collection of a whole collector and its probe, with default metrics.
func BenchmarkPeers(b *testing.B) {
	b.Run("GPUs", func(b *testing.B) {
		if *peer == "" {
			b.Skip("-peer is not set")
		}
		useLibrary(b)
		subjects := []namedSubject{
			{"nvidia_gpu_exporter", gpuExporter()},
			{"defaults", deviceHealthCollector("", "none")},
			{"everything on", withEverything(b, "")},
			{"defaults, gzip", deviceHealthCollector("", "gzip")},
			{"nvidia_gpu_exporter, GOMAXPROCS=1", gpuExporter("GOMAXPROCS=1")},
		}
		if *earlierRelease != "" {
			subjects = append(subjects, namedSubject{"the release", overOTLP(*earlierRelease, "device_health", "collection_interval: "+peerInterval.String(), "none")})
		}
		compareSubjects(b, 1, subjects...)
	})
	b.Run("WholeNode", func(b *testing.B) {
		if *peer == "" || *nodeExporter == "" {
			b.Skip("-peer or -node-exporter is not set")
		}
		useLibrary(b)
		root := hostWithPorts(b, 1)
		require.NoError(b, os.RemoveAll(root+"/proc"))
		require.NoError(b, os.Symlink("/proc", root+"/proc"))
		compareSubjects(b, 2, namedSubject{"nvidia_gpu_exporter", gpuExporter()},
			namedSubject{"node_exporter", nodeExporterOn(root, "--collector.cpu", "--collector.meminfo", "--collector.infiniband")},
			namedSubject{"everything on", withEverything(b, "root_path: "+root)})
	})
	b.Run("Host", func(b *testing.B) {
		if *hostmetrics == "" {
			b.Skip("-hostmetrics is not set")
		}
		compareSubjects(b, 1, namedSubject{"hostmetrics: cpu, memory, load", overOTLP(*hostmetrics, "hostmetrics", "collection_interval: "+peerInterval.String()+", scrapers: {cpu: , memory: , load: }", "none")},
			namedSubject{"cpu, the host alone", deviceHealthCollector("backends: {cpu: {self: false}}", "none")}, namedSubject{"cpu, with its own process", deviceHealthCollector("backends: {cpu: }", "none")})
	})
}

// BenchmarkDefaultInterval measures the share of a core that a collector with default settings uses.
func BenchmarkDefaultInterval(b *testing.B) {
	useLibrary(b)
	for b.Loop() {
		c := overOTLP(binary, "device_health", "", "gzip").measure(b, 2, 13)
		b.ReportMetric(float64(c.cpu), "ns/op")
		b.ReportMetric(100*c.cpu.Seconds()/10, "%-of-a-core")
		b.ReportMetric(c.privateMiB, "private-MiB")
	}
}
