//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/plog"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/rdmatest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// shortExpiration is three of the test's collection intervals, plus a margin for a busy machine.
	shortExpiration = "exporters::prometheus::metric_expiration: 3s"

	withKubelet = "receivers::device_health::workloads::kubelet::socket: DIR/kubelet.sock"
	podUID      = "0f0e0d0c-0b0a-0908-0706-050403020100"
	containerID = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

	// fleetTargets defines five workloads: healthy, not running, ended with a fault, failing to restart, and with unreadable progress.
	fleetTargets = `receivers::device_health::watchdog::targets:
- {id: trainer, process: {pid_file: DIR/pid}, progress: {file: DIR/log}, stall_timeout: 1h, poll_interval: 500ms}
- {id: down, process: {pid_file: DIR/absent}, startup_grace: 0s}
- {id: ended, kind: job, process: {pid_file: DIR/absent}}
- {id: broken, process: {pid_file: DIR/absent}, startup_grace: 0s, restart: {command: ["false"], delay: 10ms, max_attempts: 1}}
- {id: unreadable, progress: {file: DIR/absent}, stall_timeout: 1h, startup_grace: 0s}`
)

// fleet is two hosts that use the same device and target ids, and the Prometheus that monitors them.
type fleet struct {
	prometheusServer
	a, b            *fleetNode
	scrapeAddresses []string
	// collectorOfB is killed by the test of DeviceHealthHostSilent.
	collectorOfB *program
	// eventLogger is the collector that logs host a's events: the gateway, or else a's own collector.
	eventLogger *program
}

// eventRejecter is an OTLP consumer that rejects all logs with a permanent error.
type eventRejecter struct{ consumertest.MetricsSink }

func (*eventRejecter) ConsumeLogs(context.Context, plog.Logs) error {
	return grpcstatus.Error(codes.InvalidArgument, "logs are not accepted")
}

func startFleet(t *testing.T, throughGateway bool) *fleet {
	scrapeAddresses := []string{ownAddress(t), ownAddress(t)}
	gateway := ownAddress(t)
	if throughGateway {
		scrapeAddresses = scrapeAddresses[:1]
	}
	brokenTarget := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(brokenTarget.Close)
	f := &fleet{scrapeAddresses: scrapeAddresses, prometheusServer: startPrometheus(t, append(slices.Clone(scrapeAddresses), brokenTarget.Listener.Addr().String())...)}
	f.awaitData(t, `ALERTS{alertname="DeviceHealthNoData"}`)

	f.createNodes(t)
	exportEnv := func(node int) []string {
		if throughGateway {
			return []string{"OTLP_ENDPOINT=" + gateway}
		}
		return []string{"METRICS_EXPORTER=prometheus", "EVENTS_EXPORTER=debug", "PROMETHEUS_LISTEN=" + scrapeAddresses[node]}
	}
	if throughGateway {
		f.eventLogger = startGateway(t, gateway, []string{"PROMETHEUS_LISTEN=" + scrapeAddresses[0]}, shortExpiration)
	}
	collectorOfA := f.a.start(exportEnv(0), shortExpiration, withKubelet, fleetTargets, receiverWith("{backends: {rdma: {}}}"))
	if !throughGateway {
		f.eventLogger = collectorOfA
	}
	f.collectorOfB = f.b.start(append(exportEnv(1), "EVENTS_EXPORTER=otlp_grpc/events"), shortExpiration, withKubelet, fleetTargets,
		receiverWith("{health: {recovery: {delay: 10ms}, baselines: {stall_after: 1s}}}"), "exporters::otlp_grpc/events::endpoint: "+serveOTLP(t, &eventRejecter{}))
	f.a.tripBreaker("maintenance")
	_, err := f.a.api.Heartbeat(t.Context(), "job", client.Heartbeat{Error: new(watchdog.FaultOutOfMemory)})
	require.NoError(t, err)
	require.NoError(t, f.a.api.Finish(t.Context(), "ended", 1))
	return f
}

// createNodes gives each host two healthy GPUs. The first GPU runs one process from a pod and one from a Slurm job.
// Host a has three more GPUs: with a power brake, with a pending memory repair, and in MIG mode. It also has an RDMA port.
// Its second GPU and one MIG instance have a pod each, and its fourth GPU has no GPM.
// Host b has one more GPU, which needs a reset, a stalled job, and a damaged state file.
func (f *fleet) createNodes(t *testing.T) {
	f.a = newFleetNode(t, "node-a", slices.Concat(nvmltest.H100s(5), nvmltest.MIG(4, 2),
		[]string{
			"2 GetCurrentClocksEventReasons 128", "3 Field/144 1", "3 Field/29 2", "4 GetMinorNumber 6",
			"3 GpmQueryDeviceSupport 0", "3 GetPcieThroughput/0 102400", "3 GetPcieThroughput/1 307200",
		})...)
	f.b = newFleetNode(t, "node-b", append(nvmltest.H100s(3), "2 Field/230 1")...)
	cards := rdmatest.Host{TB: t, Root: f.a.dir}
	cards.AddCard(0)
	cards.AddPCIDevice(0, "0000:1a:00.0", "0x1002", "0x120000")
	telemetrytest.Tree(t, f.b.dir, map[string]string{"state/receiver_device_health_": "damaged"})
	podPID := f.a.startWorker()
	jobPID := f.b.startWorker()
	hungPID := run(t, exec.Command("sleep", "600")).Process.Pid
	require.NoError(t, f.b.driver.Add(
		fmt.Sprintf("1 GetComputeRunningProcesses %d:1000", hungPID), "1 Field/185 100000", "1 Field/1005 0", "1 Field/1010 0"))
	for _, n := range []*fleetNode{f.a, f.b} {
		n.fakeProc(map[int]string{hungPID: "/", podPID: "/kubepods/pod" + podUID + "/" + containerID, jobPID: "/system.slice/slurmstepd.scope/job_42/step_0"})
		require.NoError(t, n.driver.Add(
			fmt.Sprintf("0 GetComputeRunningProcesses %d:1000 %d:2000", podPID, jobPID), fmt.Sprintf("0 GetProcessUtilization %d:30 %d:50", podPID, jobPID)))
		containers := map[string][]string{"ml/trainer-0/main": {gpu0}, "ml/trainer-1/main": {gpu0}}
		if n == f.a {
			containers["ml/solo/main"] = []string{gpu1}
			containers["ml/slice/main"] = []string{nvmltest.MIGUUID(4, 1)}
		}
		telemetrytest.NewKubelet(t, n.path("kubelet.sock")).Allocate(containers)
	}
}

func TestPrometheusMonitorsTwoHosts(t *testing.T) {
	t.Parallel()
	for name, throughGateway := range map[string]bool{"by scrape": false, "through the gateway": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, throughGateway)
			f.checkEachHostHasItsOwnSeries(t)
			f.checkDCGMNames(t)
			f.checkLostGPUFiresDeviceFailed(t)
			f.checkAlertOnXidCodes(t)
			d := readDashboard(t)
			f.retryUntilPasses(t, func(c *assert.CollectT) {
				checkDashboard(c, f.prometheusServer, d, labelSet{"host": "node-a", "device": gpu0})
			})
			f.awaitData(t, documentedQueries(t)...)
			f.checkEveryAlertIsRaised(t)
		})
	}
}

// checkEachHostHasItsOwnSeries counts by host_name only, because
// nodes behind one gateway share the labels that Prometheus adds.
func (f *fleet) checkEachHostHasItsOwnSeries(t *testing.T) {
	for _, selector := range []string{
		`hw_status{hw_id="cpu", hw_state="ok"}`,
		`hw_temperature_celsius{hw_id="` + gpu0 + `", hw_sensor_location="core"}`,
		`device_health_backend_up{device_health_backend="cuda"}`,
		`device_health_watchdog_progress_total{device_health_target_id="trainer"}`,
		fmt.Sprintf(`device_health_process_gpu_memory_usage_bytes{process_pid="%d", container_id=%q, k8s_pod_uid=%q} == 1000`, f.a.pid(), containerID, podUID),
		fmt.Sprintf(`device_health_process_gpu_memory_usage_bytes{process_pid="%d", slurm_job_id="42"} == 2000`, f.b.pid()),
		`process_memory_usage_bytes{process_executable_name="sh"}`,
		`device_health_allocation{k8s_namespace_name="ml", k8s_pod_name="trainer-1", k8s_container_name="main"}`,
	} {
		f.retryUntilPasses(t, func(c *assert.CollectT) {
			assert.ElementsMatch(c, []labelSet{{"host_name": "node-a"}, {"host_name": "node-b"}}, f.query(c, "count by (host_name) ("+selector+") == 1"), selector)
		})
	}
	assert.Empty(t, f.query(t, `{__name__=~"(hw|device_health|process|system)_.+", host_name=""}`))
}

func (f *fleet) checkLostGPUFiresDeviceFailed(t *testing.T) {
	alertsOnA := func(c require.TestingT) []prometheusAlert {
		return slices.DeleteFunc(f.alerts(c, "DeviceFailed"), func(alert prometheusAlert) bool { return alert.Labels["host_name"] != "node-a" })
	}
	require.Empty(t, alertsOnA(t))
	require.NoError(t, f.a.driver.Add("1 Xid 79", "1 * !15"))
	f.retryUntilPasses(t, func(c *assert.CollectT) {
		assert.Equal(c, []prometheusAlert{{
			State: "firing",
			Labels: labelSet{
				"alertname": "DeviceFailed", "severity": "critical", "host_name": "node-a", "hw_id": gpu1,
				"device_health_reason": "lost", "device_health_action": "reboot_node", "device_health_error_code": "79",
			},
			Annotations: labelSet{"summary": "Xid 79 on GPU 1 of node-a: the device has failed", "reason": "lost", "action": "Drain the node and reboot it."},
		}}, alertsOnA(c))
		assert.Contains(c, f.eventLogger.output(), "GPU 1 has failed")
		// The lost GPU's power series expires. The GPU with the same id on the other host keeps its series.
		assert.Equal(c, []labelSet{{"host_name": "node-b"}}, f.query(c, `count by (host_name) (hw_power_watts{hw_id="`+gpu1+`"})`))
	})
}

// checkEveryAlertIsRaised causes the conditions of the alerts that have not been raised yet.
// A pending alert is enough, because alerts_test.yml tests the delays.
func (f *fleet) checkEveryAlertIsRaised(t *testing.T) {
	raised := func(name string) string { return `count_over_time(ALERTS{alertname="` + name + `"}[1h])` }
	f.awaitData(t, raised("DeviceRecoveryFailed"))
	require.NoError(t, f.b.api.Pause(t.Context(), 0))
	require.NoError(t, f.b.api.Register(t.Context(), "job", client.Registration{}))
	f.retryUntilPasses(t, func(c *assert.CollectT) {
		for _, beat := range []client.Heartbeat{{}, {Error: new(watchdog.FaultOutOfMemory)}} {
			_, err := f.b.api.Heartbeat(t.Context(), "job", beat)
			require.NoError(c, err)
		}
		for _, rule := range shippedAlerts(t) {
			if rule.Alert != "DeviceHealthHostSilent" {
				assert.NotEmpty(c, f.query(c, raised(rule.Alert)), rule.Alert)
			}
		}
	})
	f.collectorOfB.end(syscall.SIGKILL)
	f.awaitData(t, `ALERTS{alertname="DeviceHealthHostSilent", host_name="node-b"} unless on () ALERTS{alertname="DeviceHealthHostSilent", host_name="node-a"}`)
}

// documentedQueries returns the PromQL examples in the docs, and a query for each metric and label that the docs name.
func documentedQueries(t *testing.T) (queries []string) {
	for _, page := range []string{"dcgm-exporter.md", "prometheus.md"} {
		text := textOf(t, repository+"/docs/"+page)
		found := firstGroups("(?s)```promql\n(.*?)```", text)
		for _, name := range firstGroups("`((?:hw|device_health|process|system|host|k8s|container|slurm|user)_[^`:]+)`", text) {
			if strings.Contains(name, "{") {
				found = append(found, name)
			} else {
				found = append(found, fmt.Sprintf(`%s or {%[1]s!=""}`, name))
			}
		}
		require.NotEmpty(t, found, page)
		queries = append(queries, found...)
	}
	return queries
}
