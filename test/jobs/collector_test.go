//go:build jobs

package jobs

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const gpuCount = 12

// load is what a simulated GPU shows, as the lines of a scenario without the GPU's index.
type load []string

var (
	working = load{"GetUtilizationRates 100 40", "Field/185 632000", "Field/1001 99", "Field/1005 60", "Field/1010 35"}
	// A GPU that waits in a collective is busy, draws little power, and uses neither its tensor cores nor its memory.
	spinning = load{"GetUtilizationRates 100 0", "Field/185 120000", "Field/1001 99", "Field/1005 0", "Field/1010 0"}
	idle     = load{"GetUtilizationRates 0 0", "Field/185 70000", "Field/1001 0", "Field/1005 0", "Field/1010 0"}
)

// node has simulated GPUs, and a directory for a collector's files.
type node struct {
	t      *testing.T
	dir    string
	driver nvmltest.Driver
}

func newNode(t *testing.T) *node {
	dir, err := os.MkdirTemp(nodeDir, "collector")
	require.NoError(t, err)
	require.NoError(t, os.Chmod(dir, 0o755))
	n := &node{t: t, dir: dir, driver: nvmltest.Driver{Dir: dir}}
	library, err := nvmltest.Compile()
	require.NoError(t, err)
	require.NoError(t, n.driver.Install(library))
	require.NoError(t, n.driver.Add(append(nvmltest.H100s(gpuCount), "* GetEncoderUtilization 0", "* GetDecoderUtilization 0")...))
	n.setLoad(idle, "*")
	t.Setenv("LD_LIBRARY_PATH", dir)
	t.Setenv("DEVICEHEALTH_SOCKET", "")
	return n
}

func (n *node) setLoad(l load, gpus ...string) {
	var lines []string
	for _, gpu := range gpus {
		for _, line := range l {
			lines = append(lines, gpu+" "+line)
		}
	}
	require.NoError(n.t, n.driver.Add(lines...))
}

// attach waits for a job's ranks, and makes the driver list each on its GPU. It returns their pids.
func (n *node) attach(j *job, l load) []int {
	pids := j.awaitPIDs("started")
	for rank, gpu := range j.gpus() {
		require.NoError(n.t, n.driver.Add(fmt.Sprintf("%s GetComputeRunningProcesses %d:%d", gpu, pids[rank], 18<<30)))
	}
	n.setLoad(l, j.gpus()...)
	return pids
}

// hang injects a fault, and makes the GPUs show it: the culprit's is idle, and the others spin.
func (n *node) hang(j *job, culprit int, fault string) {
	j.inject(strconv.Itoa(culprit), fault)
	n.setLoad(spinning, j.gpus()...)
	n.setLoad(idle, j.gpus()[culprit])
	if fault == "killed" {
		require.NoError(n.t, n.driver.Add(j.gpus()[culprit]+" GetComputeRunningProcesses none"))
	}
}

const collectorConfig = `
receivers:
  device_health:
    collection_interval: 500ms
    initial_delay: 0s
    backends: {cuda: {}}
    kernel_log: {enabled: false}
    health: {baselines: {stall_after: 4s}}
    api: {endpoint: %[1]s/api.sock}
    watchdog: %[2]s
exporters:
  file: {path: %[1]s/events, flush_interval: 100ms}
  file/metrics: {path: %[1]s/metrics}
service:
  telemetry: {metrics: {level: none}, logs: {level: warn}}
  pipelines:
    metrics: {receivers: [device_health], exporters: [file/metrics]}
    logs: {receivers: [device_health], exporters: [file]}
`

// startCollector runs a collector until the test ends. The command line then uses it.
func (n *node) startCollector(u user, watchdog string, capabilities ...uintptr) {
	succeed(n.t, root.command("chown", "-R", fmt.Sprint(u), n.dir))
	collector := u.command("otelcol-devicehealth", "--feature-gates=receiver.device_health.actions", "--config", "yaml:"+fmt.Sprintf(collectorConfig, n.dir, watchdog))
	collector.SysProcAttr.AmbientCaps = capabilities
	log, err := os.Create(n.dir + "/log")
	require.NoError(n.t, err)
	defer log.Close()
	collector.Stderr = log
	require.NoError(n.t, collector.Start())
	n.t.Cleanup(func() {
		require.NoError(n.t, collector.Process.Signal(syscall.SIGTERM))
		assert.NoError(n.t, collector.Wait())
		if n.t.Failed() {
			n.t.Log("The collector's log:\n", n.read("log"))
		}
	})
	n.t.Setenv("DEVICEHEALTH_SOCKET", n.dir+"/api.sock")
	eventually(n.t, "the collector has read the GPUs", func() bool { return len(n.health().Devices) == gpuCount })
}

func (n *node) read(name string) string { return host.ReadText(n.dir, name) }

// health returns nothing while the collector does not answer.
func (n *node) health() client.Devices {
	api := client.New(n.dir + "/api.sock")
	defer api.Close()
	health, _ := api.Health(n.t.Context())
	return health
}

// awaitState returns the collector's report of a job once that has a state.
func (n *node) awaitState(j *job, state client.JobState) (reported client.Job) {
	n.t.Helper()
	eventually(n.t, fmt.Sprint("job ", j.id, " is ", state), func() bool {
		for _, reported = range n.health().Jobs {
			if reported.SlurmJobID == j.id {
				return reported.State == state
			}
		}
		return false
	})
	return reported
}

// events returns the events that have a name, such as "job.stall".
func (n *node) events(name string) []telemetrytest.Event {
	recorder := telemetrytest.NewRecorder(n.t)
	for line := range strings.Lines(n.read("events")) {
		// The last line may be incomplete.
		if logs, err := (&plog.JSONUnmarshaler{}).UnmarshalLogs([]byte(line)); err == nil {
			require.NoError(n.t, recorder.ConsumeLogs(n.t.Context(), logs))
		}
	}
	return recorder.Events(name)
}

func (n *node) awaitEvent(name string) telemetrytest.Event {
	n.t.Helper()
	eventually(n.t, "there is an event "+name, func() bool { return len(n.events(name)) > 0 })
	return n.events(name)[0]
}
