//go:build linux

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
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
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// quickExpiry stands for three intervals, with room for a busy machine.
	quickExpiry = "exporters::prometheus::metric_expiration: 3s"

	withKubelet = "receivers::device_health::workloads::kubelet::socket: DIR/kubelet.sock"
	podUID      = "0f0e0d0c-0b0a-0908-0706-050403020100"
	containerID = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

	// fleetTargets are a sound workload, one that is down, one that cannot be started and one that cannot be seen.
	fleetTargets = `receivers::device_health::watchdog::targets:
- {id: trainer, process: {pid_file: DIR/pid}, progress: {file: DIR/log}, stall_timeout: 1h, poll_interval: 500ms}
- {id: down, process: {pid_file: DIR/absent}, startup_grace: 0s}
- {id: broken, process: {pid_file: DIR/absent}, startup_grace: 0s, restart: {command: ["false"], delay: 10ms, max_attempts: 1}}
- {id: unseen, progress: {file: DIR/absent}, stall_timeout: 1h, startup_grace: 0s}`
)

// fleet is two hosts on which every id is the same, and the Prometheus that they feed.
type fleet struct {
	prometheusServer
	a, b *fleetNode
	// collectorOfB is there to be stopped, and eventLog is the collector that logs a's events.
	collectorOfB, eventLog *program
}

type refusesEvents struct{ consumertest.MetricsSink }

func (*refusesEvents) ConsumeLogs(context.Context, plog.Logs) error {
	return grpcstatus.Error(codes.InvalidArgument, "no logs here")
}

func startFleet(t *testing.T, throughGateway bool) *fleet {
	pages, gateway := []string{ownAddress(t), ownAddress(t)}, ownAddress(t)
	if throughGateway {
		pages = pages[:1]
	}
	broken := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(broken.Close)
	f := &fleet{prometheusServer: startPrometheus(t, append(slices.Clone(pages), broken.Listener.Addr().String())...)}
	f.await(t, `ALERTS{alertname="DeviceHealthNoData"}`)

	f.furnish(t)
	route := func(node int) []string {
		if throughGateway {
			return []string{"OTLP_ENDPOINT=" + gateway}
		}
		return []string{"METRICS_EXPORTER=prometheus", "EVENTS_EXPORTER=debug", "PROMETHEUS_LISTEN=" + pages[node]}
	}
	if throughGateway {
		f.eventLog = startGateway(t, gateway, []string{"PROMETHEUS_LISTEN=" + pages[0]}, quickExpiry)
	}
	f.eventLog = cmp.Or(f.eventLog, f.a.start(route(0), quickExpiry, withKubelet, fleetTargets))
	f.collectorOfB = f.b.start(append(route(1), "EVENTS_EXPORTER=otlp_grpc/events"), quickExpiry, withKubelet, fleetTargets,
		receiverWith("{health: {recovery: {delay: 10ms}}}"), "exporters::otlp_grpc/events::endpoint: "+serveOTLP(t, &refusesEvents{}))
	f.a.announce("maintenance")
	_, err := f.a.api.Heartbeat(t.Context(), "job", client.Heartbeat{Error: new(watchdog.FaultOutOfMemory)})
	require.NoError(t, err)
	return f
}

// furnish gives each host two sound GPUs, on the first of which are a pod's process and a Slurm job's.
// Host a also has one under a power brake, one with a repair pending and one in MIG mode, and b one that asks for a reset.
func (f *fleet) furnish(t *testing.T) {
	f.a = newFleetNode(t, "node-a", slices.Concat(nvmltest.H100s(5), nvmltest.MIG(4, 2),
		[]string{"2 GetCurrentClocksEventReasons 128", "3 Field/144 1", "3 Field/29 2"})...)
	f.b = newFleetNode(t, "node-b", append(nvmltest.H100s(3), "2 Field/230 1")...)
	inPod, inJob := f.a.startWorker(), f.b.startWorker()
	for _, n := range []*fleetNode{f.a, f.b} {
		n.seeOnly(map[int]string{inPod: "/kubepods/pod" + podUID + "/" + containerID, inJob: "/system.slice/slurmstepd.scope/job_42/step_0"})
		require.NoError(t, n.driver.Add(
			fmt.Sprintf("0 GetComputeRunningProcesses %d:1000 %d:2000", inPod, inJob), fmt.Sprintf("0 GetProcessUtilization %d:30 %d:50", inPod, inJob)))
		telemetrytest.NewKubelet(t, n.path("kubelet.sock")).Allocate(map[string][]string{"ml/trainer-0/main": {gpu0}, "ml/trainer-1/main": {gpu0}})
	}
}

func TestTwoHostsFeedPrometheus(t *testing.T) {
	t.Parallel()
	for name, throughGateway := range map[string]bool{"by scrape": false, "through the gateway": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, throughGateway)
			f.seriesStayApart(t)
			f.lostGPUFiresItsAlert(t)
			d := readDashboard(t)
			f.until(t, func(c *assert.CollectT) {
				checkDashboard(c, f.prometheusServer, d, labelSet{"host": "node-a", "device": gpu0})
			})
			f.await(t, documentedQueries(t)...)
			f.everyAlertIsRaised(t)
		})
	}
}

// seriesStayApart counts without the labels that Prometheus adds, which a gateway's nodes share.
func (f *fleet) seriesStayApart(t *testing.T) {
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
		f.until(t, func(c *assert.CollectT) {
			assert.ElementsMatch(c, []labelSet{{"host_name": "node-a"}, {"host_name": "node-b"}}, f.query(c, "count by (host_name) ("+selector+") == 1"), selector)
		})
	}
	assert.Empty(t, f.query(t, `{__name__=~"(hw|device_health|process|system)_.+", host_name=""}`))
}

func (f *fleet) lostGPUFiresItsAlert(t *testing.T) {
	onA := func(c require.TestingT) []prometheusAlert {
		return slices.DeleteFunc(f.alerts(c, "DeviceFailed"), func(alert prometheusAlert) bool { return alert.Labels["host_name"] != "node-a" })
	}
	require.Empty(t, onA(t))
	require.NoError(t, f.a.driver.Add("1 Xid 79", "1 * !15"))
	f.until(t, func(c *assert.CollectT) {
		assert.Equal(c, []prometheusAlert{{
			State: "firing",
			Labels: labelSet{
				"alertname": "DeviceFailed", "severity": "critical", "host_name": "node-a", "hw_id": gpu1,
				"device_health_reason": "lost", "device_health_action": "reboot_node",
			},
			Annotations: labelSet{"summary": gpu1 + " on node-a has failed", "reason": "lost", "action": "Drain the node and reboot it."},
		}}, onA(c))
		assert.Contains(c, f.eventLog.output(), "device_health.reason=lost")
		// The lost GPU's last reading ends, and that of the GPU with its id on the other host does not.
		assert.Equal(c, []labelSet{{"host_name": "node-b"}}, f.query(c, `count by (host_name) (hw_power_watts{hw_id="`+gpu1+`"})`))
	})
}

// everyAlertIsRaised brings about what is still missing. A pending alert counts: promtool tests the waits.
func (f *fleet) everyAlertIsRaised(t *testing.T) {
	raised := func(name string) string { return `count_over_time(ALERTS{alertname="` + name + `"}[1h])` }
	f.await(t, raised("DeviceRecoveryFailed"))
	require.NoError(t, f.b.api.Pause(t.Context(), 0))
	require.NoError(t, f.b.api.Register(t.Context(), "job", client.Registration{}))
	f.until(t, func(c *assert.CollectT) {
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
	f.await(t, `ALERTS{alertname="DeviceHealthHostSilent", host_name="node-b"} unless on () ALERTS{alertname="DeviceHealthHostSilent", host_name="node-a"}`)
}

// documentedQueries is each of our series that the manual names, each of our labels, and each query that it shows.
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
