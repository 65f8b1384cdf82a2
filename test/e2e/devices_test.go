//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var gpu0, gpu1 = nvmltest.UUID(0), nvmltest.UUID(1)

func eventually(tb testing.TB, condition func() bool) {
	tb.Helper()
	require.Eventually(tb, condition, telemetrytest.Timeout, 5*time.Millisecond)
}

func processExited(pid int) bool {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err != nil || len(line) == 0
}

func TestMetricsAndEventsArriveOverOTLP(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	c, otlp := startCollector(t)
	d := otlp.AwaitValue(gpu0, "device_health.score", 0.94)
	assert.Equal(t, "node-1", d.Resource["host.name"])
	otlp.AwaitState("cpu", "ok")
	assert.Equal(t, "otelcol-devicehealth", otlp.Next(fmt.Sprint("process-", c.Process.Pid), 1).Resource["process.executable.name"])

	driver.Add("1 GetTemperature !crash")
	otlp.AwaitState(gpu1, "degraded")
	otlp.AwaitEvents("watchdog.recovery", 1)
	driver.Remove("1 GetTemperature !crash")
	otlp.AwaitEvents("device.state", 2)

	var names []string
	for i, e := range otlp.Events("") {
		names = append(names, e.Name)
		assert.Equal(t, fmt.Sprint(i+1), e.Attributes["device_health.event.sequence"])
	}
	assert.ElementsMatch(t, []string{"watchdog.fault", "device.state", "watchdog.recovery", "device.state"}, names)
	assert.Contains(t, otlp.Events("watchdog.fault")[0].Body, "Target probe/cuda crashed on GPU-simulated-1: NVML crashed")

	c.end(syscall.SIGTERM)
	assert.Zero(t, c.ProcessState.ExitCode())
}

func TestCollectorAndProbeExitWhileTheDriverHangs(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		for _, call := range []string{"- Init", "0 GetTemperature"} {
			t.Run(fmt.Sprint(signal, " in ", call), func(t *testing.T) {
				calls := nvmltest.New(t, append(nvmltest.H100s(1), call+" !hang")).Trace()
				c, otlp := startCollector(t)
				otlp.Next("cpu", 1)
				eventually(t, func() bool {
					return slices.ContainsFunc(calls(), func(made string) bool { return strings.Contains(made, call[1:]) })
				})
				probes := telemetrytest.Probes(t, c.Process.Pid)
				require.Len(t, probes, 1)

				assert.Less(t, c.end(signal), 2*time.Second)
				eventually(t, func() bool { return processExited(probes[0]) })
			})
		}
	}
}

func TestReloadReplacesTheProbe(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	c, otlp := startCollector(t)
	otlp.Next(gpu0, 1)
	before := telemetrytest.Probes(t, c.Process.Pid)
	require.Len(t, before, 1)

	require.NoError(t, syscall.Kill(-c.Process.Pid, syscall.SIGHUP))
	eventually(t, func() bool { return processExited(before[0]) })
	assert.Equal(t, "ok", otlp.Next(gpu0, 3).State())
	assert.Len(t, telemetrytest.Probes(t, c.Process.Pid), 1)
	assert.Empty(t, otlp.Events(""))
}

func TestEveryMetricHasAUniquePrometheusName(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	address := freeAddress(t)
	_, otlp := startCollector(t, receiverWith("{collection_interval: 300ms}"),
		fmt.Sprintf("{exporters: {prometheus: {endpoint: %q}}, service: {pipelines: {metrics: {exporters: [otlp_grpc, prometheus]}}}}", address))
	otlp.Next(gpu0, 4)
	page, err := get("http://" + address + "/metrics")
	require.NoError(t, err)

	sent := map[string]bool{}
	for _, id := range append(otlp.IDs(), telemetrytest.Host) {
		for _, d := range otlp.History(id) {
			for series := range d.Values {
				name, _, _ := strings.Cut(series, "{")
				sent[name] = true
			}
		}
	}
	assert.Equal(t, len(sent), strings.Count(page, "# TYPE "))
	assert.Contains(t, page, "\nhw_status{")
	assert.Contains(t, page, "\ndevice_health_available{")
}

func TestValidateNamesTheInvalidSetting(t *testing.T) {
	for settings, want := range map[string]string{
		"{intervall: 5s}":                          "invalid keys: intervall",
		"{timeout: 5}":                             "timeout is 5ns",
		"{backends: {cpu: {self: maybe}}}":         "'self' expected type 'bool'",
		"{backends: {cuda: {expected_count: -8}}}": "receivers::device_health::backends::cuda: expected_count is -8",
	} {
		command := collector("127.0.0.1:1", receiverWith(settings))
		output, err := exec.Command(binary, append([]string{"validate"}, command.Args[1:]...)...).CombinedOutput()
		require.Error(t, err, settings)
		assert.Contains(t, string(output), want)
	}
}

func TestMakeRunPrintsAndExportsHostMetrics(t *testing.T) {
	nvmltest.New(t, nil).Uninstall()
	otlp := telemetrytest.NewRecorder(t)
	// -o build stops make from replacing the executables while other tests use them.
	c := run(t, exec.Command("make", "-s", "-C", repository, "-o", "build", "run", "OTLP_ENDPOINT="+serveOTLP(t, otlp)))
	otlp.AwaitState("cpu", "ok")
	eventually(t, func() bool { return regexp.MustCompile(`(?m)^cpu .* ok +\d+% .* GiB`).MatchString(c.output()) })
	if _, err := os.Stat("/proc/driver/nvidia"); err != nil {
		assert.Regexp(t, `^\d\d:\d\d:\d\d  \S+\nDEVICE`, c.output(), "a host with no GPU has no warning")
	}
}

func TestFrozenCollectorBlamesNoGPU(t *testing.T) {
	const hang, timeout = "0 GetTemperature !hang", 3 * time.Second
	driver := nvmltest.New(t, nvmltest.H100s(1))
	calls := driver.Trace()
	c, otlp := startCollector(t, receiverWith(fmt.Sprintf("{timeout: %v, health: {silent_after: %v}}", timeout, timeout)))
	otlp.Next(gpu0, 1)

	// The hang only holds a read in progress until the signal has arrived.
	driver.Add(hang)
	before := len(calls())
	eventually(t, func() bool {
		time.Sleep(100 * time.Millisecond)
		previous, made := before, calls()
		before = len(made)
		return before == previous && strings.Contains(strings.Join(made[len(made)-2:], " "), "GetTemperature")
	})
	require.NoError(t, syscall.Kill(-c.Process.Pid, syscall.SIGSTOP))
	driver.Remove(hang)
	time.Sleep(timeout + time.Second)
	require.NoError(t, syscall.Kill(-c.Process.Pid, syscall.SIGCONT))

	assert.Equal(t, "ok", otlp.Next(gpu0, 5).State())
	assert.Empty(t, otlp.Events(""))
	otlp.AwaitValue(telemetrytest.Host, "device_health.problems{frozen}", 1)
}
