//go:build linux

package integration

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const cudaUp = "device_health.backend.up{cuda}"

// stateChanges lists the state events as "GPU state reason".
func (r *testReceiver) stateChanges() []string {
	var lines []string
	for _, e := range r.Events("device.state") {
		a := e.Attributes
		lines = append(lines, strings.TrimPrefix(a["hw.id"], "GPU-simulated-")+" "+a["hw.state"]+" "+a["device_health.reason"])
	}
	return lines
}

// awaitLatest waits until a device's latest report satisfies a condition. Unlike Await, it accepts a
// report that arrived before the call, so it also works if no more reports will follow.
func (r *testReceiver) awaitLatest(t *testing.T, id string, condition func(telemetrytest.Device) bool) telemetrytest.Device {
	t.Helper()
	var latest telemetrytest.Device
	require.Eventually(t, func() bool {
		history := r.History(id)
		if len(history) == 0 {
			return false
		}
		latest = history[len(history)-1]
		return condition(latest)
	}, telemetrytest.Timeout, 2*time.Millisecond, "no matching report of %s", id)
	return latest
}

func TestOneFaultyGPUOfEightDoesNotAffectTheOthers(t *testing.T) {
	for fault, kind := range map[string]string{"3 * !hang": "heartbeat_failure", "3 GetUtilizationRates !crash": "crash"} {
		t.Run(kind, func(t *testing.T) {
			driver := nvmltest.New(t, nvmltest.H100s(8))
			r := start(t, "collection_interval: 200ms", hangTimeout)
			faulty := nvmltest.UUID(3)
			r.Next(nvmltest.UUID(7), 2)

			driver.Add(fault)
			d := r.AwaitState(faulty, "degraded")
			assert.Equal(t, []string{"offline", "none,unresponsive"}, []string{d.Status(), d.Verdict()})
			assertValues(t, d, map[string]float64{"device_health.score": 0, "device_health.available": 0, "device_health.consecutive_failures": 1})
			assertAbsent(t, d, "hw.temperature", "hw.power")
			for _, index := range []int{0, 1, 2, 4, 5, 6, 7} {
				assertValues(t, r.Next(nvmltest.UUID(index), 1), map[string]float64{"hw.temperature{core}": 59, "hw.status{ok,gpu}": 1})
			}
			assert.Equal(t, "ok", r.Next("cpu", 1).State())

			driver.Remove(fault)
			assertValues(t, r.AwaitState(faulty, "ok"), map[string]float64{"device_health.score": 0.94, "device_health.consecutive_failures": 0})
			r.AwaitEvents("device.state", 2)
			r.AwaitEvents("watchdog.recovery", 1)
			r.stop()

			assert.Equal(t, []string{"3 degraded unresponsive", "3 ok none"}, r.stateChanges())

			faults, recoveries := r.Events("watchdog.fault"), r.Events("watchdog.recovery")
			require.Len(t, faults, 1)
			require.Len(t, recoveries, 1)
			assert.Subset(t, faults[0].Attributes, map[string]string{"device_health.target.id": "probe/cuda", "error.type": kind, "hw.id": faulty})
			assert.Equal(t, faults[0].Attributes["device_health.incident.id"], recoveries[0].Attributes["device_health.incident.id"])
			assert.Empty(t, telemetrytest.Probes(t, os.Getpid()))
		})
	}
}

func TestSeveralFaultyGPUsAreEachIsolated(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(4), "0 GetHandleByIndex !hang", "2 GetTemperature !crash"))
	r := start(t, cudaOnly, hangTimeout)
	r.AwaitState(nvmltest.UUID(3), "ok")
	assert.Equal(t, "offline", r.Next("nvidia-0", 1).Status(), "a GPU that hangs before its UUID is read must have a placeholder id")
	assert.Equal(t, "offline", r.Next(nvmltest.UUID(2), 1).Status())

	driver.Remove("0 GetHandleByIndex !hang", "2 GetTemperature !crash")
	r.AwaitState(gpu0, "ok")
	r.AwaitState(nvmltest.UUID(2), "ok")
	placeholderReports := len(r.History("nvidia-0"))
	r.Next(gpu0, 3)
	assert.Len(t, r.History("nvidia-0"), placeholderReports)
}

func TestTimeoutAppliesToEachGPUAndNotToTheWholeRead(t *testing.T) {
	// Each GPU takes much less than the timeout, and all eight together take more.
	nvmltest.New(t, append(nvmltest.H100s(8), "* GetTemperature !delay 400"))
	r := start(t, "collection_interval: 400ms", hangTimeout)
	assert.Equal(t, "ok", r.Next(nvmltest.UUID(7), 2).State())
	assert.Empty(t, r.Events(""))
	assert.Greater(t, len(r.History("cpu")), len(r.History(gpu0))+2, "a slow backend must not delay other backends")
}

func TestGPUThatIsSlowToAttachIsReadAfterARetry(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(1), "0 GetHandleByIndex !delay 4500"))
	r := start(t, cudaOnly, hangTimeout)
	r.AwaitState(gpu0, "ok")
	assert.Len(t, r.AwaitEvents("watchdog.fault", 1), 1)
}

func TestLongHangIsAFailureUntilTheGPUResponds(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(1))
	r := start(t, cudaOnly, hangTimeout, "health: {silent_after: 6s}")
	r.Next(gpu0, 1)
	driver.Add("0 GetTemperature !hang")
	assert.Equal(t, "offline", r.AwaitState(gpu0, "failed").Status())
	driver.Remove("0 GetTemperature !hang")
	events := r.AwaitEvents("device.state", 3)
	assert.Equal(t, []string{"0 degraded unresponsive", "0 failed silent", "0 ok none"}, r.stateChanges())
	assert.Equal(t, []string{"WARN", "ERROR", "INFO"}, []string{events[0].Severity, events[1].Severity, events[2].Severity})
	assert.Equal(t, events[0].Attributes["device_health.incident.id"], events[2].Attributes["device_health.incident.id"])
}

func killProbe(t *testing.T) {
	t.Helper()
	probes := telemetrytest.Probes(t, os.Getpid())
	require.Len(t, probes, 1)
	require.NoError(t, syscall.Kill(probes[0], syscall.SIGKILL))
}

func TestInitThatHangsTakesEveryGPUOffline(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	r := start(t, hangTimeout, "backends: {cpu: , cuda: {init_timeout: 9s}}")
	r.Next(gpu0, 1)
	driver.Add("- Init !hang")
	killProbe(t)

	assert.Equal(t, "none,not_read", r.AwaitState(gpu0, "unknown").Verdict(), "the verdict must be unknown until init_timeout expires")
	assert.Equal(t, "offline", r.AwaitState(gpu0, "degraded").Status())
	assert.Equal(t, "offline", r.AwaitState(nvmltest.UUID(1), "degraded").Status())
	r.AwaitValue(telemetrytest.Host, cudaUp, 0)
	r.Next("cpu", 2)

	driver.Remove("- Init !hang")
	r.AwaitState(gpu0, "ok")
	r.AwaitEvents("watchdog.recovery", 1)
	assert.Len(t, r.AwaitEvents("watchdog.fault", 1), 1)
	assert.Len(t, r.warnings(), 1)
}

func TestKilledProbeChangesNoVerdict(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(1), "0 GetTemperature !delay 200"))
	r := start(t, cudaOnly)
	r.Next(gpu0, 1)
	killProbe(t)
	r.AwaitEvents("watchdog.recovery", 1)
	assert.Equal(t, "Target probe/cuda crashed: the probe was killed.", r.Events("watchdog.fault")[0].Body)
	assert.Empty(t, r.stateChanges())
	assertValues(t, r.Next(telemetrytest.Host, 2), map[string]float64{
		"device_health.watchdog.faults{probe/cuda}": 1, "device_health.watchdog.restarts{probe/cuda}": 1,
		"device_health.watchdog.state{probe/cuda,active}": 1, "device_health.watchdog.breaker{closed,probe/cuda}": 1,
	})
}

func TestHostWithoutAGPUHasNoWarningsOrEvents(t *testing.T) {
	for name, cards := range map[string][]card{
		"no library":     nil,
		"no module":      {{address: "0000:03:00.0", vendor: "0x1a03", driver: "ast"}},
		"passed through": {{address: "0000:03:00.0", driver: "vfio-pci"}},
	} {
		t.Run(name, func(t *testing.T) {
			driver := nvmltest.New(t, append(nvmltest.H100s(1), "- Init !9"))
			if cards == nil {
				driver.Uninstall()
			}
			r := start(t, rootPathWithCards(t, cards...))
			host := r.Next(telemetrytest.Host, 15)
			assertAbsent(t, host, cudaUp, "device_health.watchdog.state")
			assertValues(t, host, map[string]float64{"device_health.backend.up{cpu}": 1})
			assert.Empty(t, r.warnings())
			assert.Empty(t, r.Events(""))

			driver.Install()
			driver.Remove("- Init !9")
			r.AwaitState(gpu0, "ok")
		})
	}
}

func TestAbsentDriverIsOneWarningAndIsRetried(t *testing.T) {
	for name, config := range map[string]string{"backend is configured": cudaOnly, "card is on the PCI bus": rootPathWithCards(t, card{address: "0000:1a:00.0"})} {
		t.Run(name, func(t *testing.T) {
			driver := nvmltest.New(t, nvmltest.H100s(1))
			driver.Uninstall()
			r := start(t, config)
			r.AwaitValue(telemetrytest.Host, cudaUp, 0)
			r.Next(telemetrytest.Host, 10)

			driver.Install()
			r.AwaitValue(telemetrytest.Host, cudaUp, 1)
			r.AwaitState(gpu0, "ok")
			require.Len(t, r.warnings(), 1)
			assert.Contains(t, r.warnings()[0], "install the NVIDIA driver")
			assert.Empty(t, r.Events(""))
		})
	}
}

func TestGPUIsReadAgainAfterADriverUpgrade(t *testing.T) {
	driver, r := startOneH100(t)
	r.Next(gpu0, 1)
	driver.Add("* * !18", "- Init !18")
	assert.Equal(t, "none,driver_mismatch", r.AwaitState(gpu0, "unknown").Verdict())
	r.AwaitValue(telemetrytest.Host, cudaUp, 0)
	r.Next(gpu0, 10)

	driver.Add("- GetDriverVersion 595.58.03")
	driver.Remove("* * !18", "- Init !18")
	assert.Contains(t, r.AwaitState(gpu0, "ok").Values, "device_health.info{cuda,0,0000:1a:00.0,00000000:1A:00.0,595.58.03,96.00.74.00.01,Simulated H100,1650000000000,NVIDIA}")
	require.Len(t, r.warnings(), 1)
	assert.Contains(t, r.warnings()[0], "NVML error 18")
	assert.Empty(t, r.Events("watchdog.fault"))
}

func TestGPUDisconnectedFromTheBusFailsImmediately(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	calls := driver.Trace()
	// Only one collection is scheduled, so the error must trigger the next read.
	r := start(t, cudaOnly, "collection_interval: 1h")
	r.awaitLatest(t, gpu0, func(d telemetrytest.Device) bool { return d.State() == "ok" })

	faultTime := time.Now()
	driver.Add("1 Xid 79", "1 * !15", "- EventSetWait !15")
	d := r.awaitLatest(t, nvmltest.UUID(1), func(d telemetrytest.Device) bool { return d.State() == "failed" })
	assert.Equal(t, []string{"offline", "reboot_node,lost"}, []string{d.Status(), d.Verdict()})
	assertValues(t, d, map[string]float64{"hw.errors{driver,gpu}": 1})
	assert.Subset(t, r.AwaitEvents("device.error", 1)[0].Attributes,
		map[string]string{"hw.id": nvmltest.UUID(1), "device_health.error.code": "79", "device_health.error.count": "1"})

	driver.Add("0 Xid 13")
	r.awaitLatest(t, gpu0, func(d telemetrytest.Device) bool { return d.Values["hw.errors{driver,gpu}"] == 1 })
	waits := len(slices.DeleteFunc(calls(), func(call string) bool { return !strings.HasSuffix(call, "EventSetWait") }))
	assert.Less(t, waits, 15+int(time.Since(faultTime).Seconds()), "a failing EventSetWait must be retried with backoff")
	r.AwaitEvents("device.state", 2)
	assert.Equal(t, []string{"1 failed device_error", "1 failed lost"}, r.stateChanges(), "the error must change the verdict before the read does")
	assert.Empty(t, r.warnings())

	driver.Remove("1 * !15", "- EventSetWait !15")
	r.awaitLatest(t, nvmltest.UUID(1), func(d telemetrytest.Device) bool { return d.State() == "ok" })
	assert.Empty(t, r.Events("watchdog.fault"))
}

func TestBurstOfErrorsIsMergedAndCounted(t *testing.T) {
	driver, r := startOneH100(t)
	r.Next(gpu0, 1)
	driver.Add("0 Xid 45 5000")
	assert.Equal(t, "ok", r.AwaitValue(gpu0, "hw.errors{driver,gpu}", 5000).State())
	r.stop()
	events := r.Events("device.error")
	total := 0
	for _, e := range events {
		count, err := strconv.Atoi(e.Attributes["device_health.error.count"])
		require.NoError(t, err)
		total += count
	}
	assert.Equal(t, 5000, total)
	assert.Less(t, len(events), 1000)
}

func TestLostAccessIsUnknownAndNotAFailure(t *testing.T) {
	driver, r := startOneH100(t)
	r.Next(gpu0, 1)
	driver.Add("* * !999", "- Init !999")
	r.AwaitState(gpu0, "unknown")
	d := r.Next(gpu0, 10)
	assert.Equal(t, []string{"unknown", "unknown", "none,access_lost"}, []string{d.Status(), d.State(), d.Verdict()})
	assertAbsent(t, d, "device_health.score", "device_health.available", "hw.temperature")

	driver.Remove("* * !999", "- Init !999")
	assertValues(t, r.AwaitState(gpu0, "ok"), map[string]float64{"device_health.nvlink.links{up}": 18})
	r.AwaitEvents("device.state", 2)
	assert.Equal(t, []string{"0 unknown access_lost", "0 ok none"}, r.stateChanges())
	assert.Empty(t, r.Events("watchdog.fault"))
}

func TestReadingsSetTheVerdict(t *testing.T) {
	driver, r := startOneH100(t, "0 GetUtilizationRates 0 0", "0 Field/185 70000")
	for _, c := range []struct {
		line, state, verdict string
		score                float64
	}{
		{"0 GetCurrentClocksEventReasons 88", "degraded", "inspect,power_brake", 0.6},
		{"0 Field/230 1", "failed", "reset_device,reset_required", 0.3},
		{"0 Field/230 2", "failed", "reboot_node,reboot_required", 0.3},
		{"0 Field/144 1", "predicted_failure", "reset_device,row_remap_pending", 0.8},
		{"0 GetTemperature !16", "failed", "reset_device,reset_required", 0},
	} {
		r.AwaitValue(gpu0, "device_health.score", 1)
		driver.Add(c.line)
		d := r.AwaitState(gpu0, c.state)
		assert.Equal(t, c.verdict, d.Verdict())
		assertValues(t, d, map[string]float64{"device_health.score": c.score})
		driver.Remove(c.line)
	}
	assert.Equal(t, "GPU 0 is degraded: Hardware power brake.", r.AwaitEvents("device.state", 1)[0].Body)
}

func TestGPUsKeepTheirIDsWhenRenumbered(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(3), "2 GetTemperature 42"))
	r := start(t, cudaOnly)
	r.Next(gpu0, 1)

	// GPU 1 leaves the bus, and a new probe finds GPU 2 in its place.
	driver.Add("1 * !15")
	r.AwaitState(nvmltest.UUID(1), "failed")
	renumbered := []string{"- GetCount 2", "- Init !hang", "1 GetUUID " + nvmltest.UUID(2), "1 GetTemperature 42"}
	driver.Add("- Init !hang")
	for _, pid := range telemetrytest.Probes(t, os.Getpid()) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // A retry's probe may already have exited.
	}
	r.AwaitEvents("watchdog.fault", 1)
	driver.Add(renumbered...)
	driver.Remove("1 * !15", "- Init !hang")
	r.Await(nvmltest.UUID(1), func(d telemetrytest.Device) bool { return d.Verdict() == "inspect,vanished" })
	assertValues(t, r.Next(nvmltest.UUID(2), 1), map[string]float64{"hw.temperature{core}": 42, "hw.status{ok,gpu}": 1})

	assert.Equal(t, []string{gpu0, nvmltest.UUID(1), nvmltest.UUID(2)}, r.IDs())
	driver.Remove(renumbered...)
	r.AwaitState(nvmltest.UUID(1), "ok")
}

func TestExpectedGPUThatIsMissingHasFailed(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(4), "- GetCount 3", "1 GetHandleByIndex !4"))
	r := start(t, "backends: {cuda: {expected_count: 4}}")
	assert.Equal(t, "inspect,vanished", r.AwaitState("nvidia-missing-1", "failed").Verdict())
	r.AwaitState(nvmltest.UUID(2), "ok")
	assert.Equal(t, []string{gpu0, nvmltest.UUID(2), "nvidia-missing-1"}, r.IDs(), "a GPU that this process may not access must not be reported as missing")

	driver.Remove("- GetCount 3")
	r.AwaitState(nvmltest.UUID(3), "ok")
	missingReports := len(r.History("nvidia-missing-1"))
	r.Next(gpu0, 3)
	assert.Len(t, r.History("nvidia-missing-1"), missingReports)
}

func TestEventsDoNotDependOnTheMetricsPipeline(t *testing.T) {
	blocked, _ := blockedConsumer(t)
	for name, metrics := range map[string]consumer.Metrics{"no pipeline": nil, "blocked pipeline": blocked} {
		t.Run(name, func(t *testing.T) {
			driver := nvmltest.New(t, append(nvmltest.H100s(1), "0 Field/230 1"))
			logs := telemetrytest.NewRecorder(t)
			startWith(t, metrics, logs, cudaOnly)
			logs.AwaitEvents("device.state", 1)
			driver.Remove("0 Field/230 1")
			assert.Equal(t, "ok", logs.AwaitEvents("device.state", 2)[1].Attributes["hw.state"])
		})
	}
}

func TestWithoutALogsPipelineFaultsGoToTheCollectorsLog(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(1), "0 Field/230 1"))
	metrics := telemetrytest.NewRecorder(t)
	r := startWith(t, metrics, nil, cudaOnly)
	require.Eventually(t, func() bool { return len(r.warnings()) > 0 }, telemetrytest.Timeout, 2*time.Millisecond)
	metrics.Next(gpu0, 3)
	require.Len(t, r.warnings(), 1)
	assert.Contains(t, r.warnings()[0], "Reset required")
}

func TestOneProbeForEachReceiver(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	first, second := start(t, cudaOnly), start(t, cudaOnly)
	first.Next(gpu0, 1)
	second.Next(gpu0, 1)
	assert.Len(t, telemetrytest.Probes(t, os.Getpid()), 2, "a receiver must share one probe between its two pipelines")
	first.stop()
	second.Next(gpu0, 2)
	assert.Len(t, telemetrytest.Probes(t, os.Getpid()), 1)
}

func TestUnknownErrorIsAFaultOnlyIfOtherGPUsRespond(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(3), "0 * !999"))
	r := start(t, cudaOnly, "health: {silent_after: 300ms}")
	assert.Equal(t, "inspect,silent", r.AwaitState("nvidia-0", "failed").Verdict(), "a GPU that was disconnected before the receiver started must fail")

	driver.Remove("0 * !999")
	r.AwaitState(gpu0, "ok")
	r.Next(gpu0, 3)
	driver.Add("* * !999", "- Init !999")
	for index := range 3 {
		r.AwaitState(nvmltest.UUID(index), "unknown")
	}
	r.Next(gpu0, 10)
	r.AwaitEvents("device.state", 4)
	for _, change := range r.stateChanges() {
		if !strings.HasPrefix(change, "nvidia-0") {
			assert.Contains(t, change, "unknown access_lost", "an error on every GPU must count as lost access")
		}
	}
}

func TestGPUWithoutPowerOrInterruptsIsUnavailable(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(2), "0 GetHandleByIndex !8", "1 GetHandleByIndex !11"))
	r := start(t, cudaOnly)
	for _, id := range []string{"nvidia-0", "nvidia-1"} {
		assert.Equal(t, "inspect,unavailable", r.Next(id, 1).Verdict())
	}
}
