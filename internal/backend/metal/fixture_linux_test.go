package metal

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"howett.net/plist"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/backendtest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/scraper"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// standIn replaces ioreg and notifyutil. For each known set of arguments, it runs a shell script that a test can change.
const standIn = `#!/bin/sh
cd "${0%/*}" || exit
case "${0##*/} $*" in
"ioreg -a -r -d 1 -c IOAccelerator") query=accelerators ;;
"ioreg -a -r -c IOPCIDevice") query=pci ;;
"notifyutil -g com.apple.system.thermalpressurelevel") query=pressure ;;
*) exit 64 ;;
esac
echo "$query $$" >>calls
. "./$query"
`

// fakeMac is a host with 16 GiB of memory, 2 GiB of it free, and no thermal pressure.
type fakeMac struct {
	tb      testing.TB
	dir     string
	timeout time.Duration
	health  health.Config
}

func newFakeMac(tb testing.TB, accelerators ...node) *fakeMac {
	m := &fakeMac{tb: tb, dir: tb.TempDir(), health: health.DefaultConfig()}
	m.timeout = telemetrytest.Timeout
	require.NoError(tb, os.Mkdir(filepath.Join(m.dir, "proc"), 0o700))
	m.write("proc/meminfo", "MemTotal: 16777216 kB\nMemFree: 1024 kB\nMemAvailable: 2097152 kB\n")
	m.write("ioreg", standIn)
	m.write("notifyutil", standIn)
	m.write("calls", "")
	m.setNodes("accelerators", accelerators...)
	m.setNodes("pci")
	m.setPressure(0)
	return m
}

func (m *fakeMac) write(name, content string) {
	staged := filepath.Join(m.dir, "staged")
	require.NoError(m.tb, os.WriteFile(staged, []byte(content), 0o700))
	require.NoError(m.tb, os.Rename(staged, filepath.Join(m.dir, name)))
}

func (m *fakeMac) setOutput(query, output string) {
	m.write(query+".out", output)
	m.write(query, "exec cat "+query+".out")
}

func (m *fakeMac) setNodes(query string, nodes ...node) {
	var output []byte
	if len(nodes) > 0 {
		var err error
		output, err = plist.MarshalIndent(nodes, plist.XMLFormat, "\t")
		require.NoError(m.tb, err)
	}
	m.setOutput(query, string(output))
}

func (m *fakeMac) setPressure(level uint64) {
	m.setOutput("pressure", fmt.Sprintln(pressureKey, level))
}

// commandPIDs lists the pids of the commands that were run for a query.
func (m *fakeMac) commandPIDs(query string) (pids []string) {
	content, err := os.ReadFile(filepath.Join(m.dir, "calls"))
	require.NoError(m.tb, err)
	for line := range strings.Lines(string(content)) {
		if pid, ok := strings.CutPrefix(line, query+" "); ok {
			pids = append(pids, strings.TrimSpace(pid))
		}
	}
	return pids
}

func (m *fakeMac) backend() *Backend {
	return newForMac(host.Root(m.dir), filepath.Join(m.dir, "ioreg"), filepath.Join(m.dir, "notifyutil"))
}

// pipeline is the backend connected to the monitor, health and the scraper, as in the receiver.
type pipeline struct {
	*telemetrytest.Recorder
	*monitor.Monitor
	log *observer.ObservedLogs

	mu     sync.Mutex
	errors []string
}

func (*pipeline) WatchdogStats() (watchdog.Stats, []watchdog.TargetStats) {
	return watchdog.Stats{}, nil
}
func (*pipeline) DroppedEvents() uint64 { return 0 }

func (*pipeline) Jobs() []client.Job { return nil }

func (*pipeline) Problems() []client.Problem { return nil }

func (p *pipeline) record(change state.DeviceChange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range change.Events {
		if e.Error != nil {
			p.errors = append(p.errors, fmt.Sprint(e.Error.Code, " x", e.Count))
		}
	}
}

func (p *pipeline) errorEvents() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.errors, ", ")
}

func (p *pipeline) problems() (problems string) {
	for _, entry := range p.log.FilterLevelExact(zap.WarnLevel).All() {
		problems += fmt.Sprintln(entry.ContextMap()["problem"])
	}
	return problems
}

// start runs a pipeline until the test ends.
func (m *fakeMac) start() *pipeline {
	core, log := observer.New(zap.InfoLevel)
	p := &pipeline{Recorder: telemetrytest.NewRecorder(m.tb), log: log}
	b := m.backend()
	p.Monitor = monitor.New(monitor.Settings{
		Runner: runner.Settings{
			Interval: 25 * time.Millisecond, Timeout: m.timeout, Named: true, Logger: zap.New(core),
			Filter: inventory.NewFilter(inventory.FilterConfig{Exclude: []inventory.Selector{"unwanted"}}),
		},
		Backends: []backend.Instance{{Description: &Description, Backend: b}},
		Assessor: health.NewAssessor(m.health, map[device.Backend]health.Formula{device.BackendMetal: formula(&m.health)}, time.Now()),
		Record:   p.record,
	})
	// Shutdown does not wait for the commands that it kills, and they may still write to the directory.
	m.tb.Cleanup(func() {
		b.registry.ioreg.running <- struct{}{}
		b.notifyutil.running <- struct{}{}
	})
	metrics := scraper.NewMetrics(p, "mac", metadata.NewDefaultMetricsBuilderConfig(), receivertest.NewNopSettings(metadata.Type))

	var running sync.WaitGroup
	ctx := m.tb.Context()
	m.tb.Cleanup(running.Wait)
	running.Go(func() { p.Run(ctx) })
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-p.Ready():
				batch, err := metrics.ScrapeMetrics(ctx)
				assert.NoError(m.tb, err)
				assert.NoError(m.tb, p.ConsumeMetrics(ctx, batch))
			}
		}
	})
	return p
}

// sensorValues returns a device's series, except the series for its score and verdict.
func sensorValues(d telemetrytest.Device) map[string]float64 {
	values := map[string]float64{}
	for series, value := range d.Values {
		switch metric, _, _ := strings.Cut(strings.TrimPrefix(series, "device_health."), "{"); metric {
		case "score", "score.factor", "status", "hw.status", "verdict", "available", "consecutive_failures", "info", "rejected_readings":
		default:
			values[series] = value
		}
	}
	return values
}

func accelerator(class string, entry uint64, statistics node) node {
	return node{"IOClass": class, "IORegistryEntryID": entry, "PerformanceStatistics": statistics}
}

func m1(statistics node) node {
	n := accelerator("AGXAcceleratorG13G_B0", 1, statistics)
	n["model"] = "Apple M1"
	return n
}

// pciDevice returns a node of the PCI tree, with an accelerator under it.
func pciDevice(location, model string, entry uint64) node {
	return node{"pcidebug": location, "model": []byte(model + "\x00"), "IORegistryEntryChildren": []node{{"IORegistryEntryID": entry}}}
}

// read calls the backend directly, and returns the devices that it found.
func read(tb testing.TB, b *Backend) ([]health.Observation, error) {
	result, err := b.Read(tb.Context(), backendtest.NoProgress{})
	return result.Observations, err
}
