//go:build linux

package integration

import (
	"fmt"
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

// changes lists the state events as "GPU state reason".
func (r *running) changes() []string {
	var lines []string
	for _, e := range r.Events("device.state") {
		a := e.Attributes
		lines = append(lines, strings.TrimPrefix(a["hw.id"], "GPU-simulated-")+" "+a["hw.state"]+" "+a["device_health.reason"])
	}
	return lines
}

func longestGap(history []telemetrytest.Device) (gap time.Duration) {
	for i := 1; i < len(history); i++ {
		gap = max(gap, history[i].Time.Sub(history[i-1].Time))
	}
	return gap
}

func TestOneGPUOfEightCostsOnlyItself(t *testing.T) {
	for fault, kind := range map[string]string{"3 * !hang": "heartbeat_failure", "3 GetUtilizationRates !crash": "crash"} {
		t.Run(kind, func(t *testing.T) {
			const interval, timeout = time.Second, 2 * time.Second
			driver := nvmltest.New(t, nvmltest.H100s(8))
			r := start(t, fmt.Sprintf("{collection_interval: %v, timeout: %v}", interval, timeout))
			bad, last := nvmltest.UUID(3), nvmltest.UUID(7)
			r.Next(last, 2)

			driver.Add(fault)
			d := r.AwaitState(bad, "degraded")
			assert.Equal(t, []string{"offline", "none,unresponsive"}, []string{d.Status(), d.Verdict()})
			assertValues(t, d, map[string]float64{"device_health.score": 0, "device_health.available": 0, "device_health.consecutive_failures": 1})
			assertAbsent(t, d, "hw.temperature", "hw.power")
			r.Next(last, 3)

			driver.Remove(fault)
			assertValues(t, r.AwaitState(bad, "ok"), map[string]float64{"device_health.score": 0.94, "device_health.consecutive_failures": 0})
			r.AwaitEvents("device.state", 2)
			r.stop()

			for index := range 8 {
				assert.LessOrEqual(t, longestGap(r.History(nvmltest.UUID(index))), timeout+2*interval, "GPU %d", index)
			}
			assert.Less(t, longestGap(r.History("cpu")), 2*interval)
			assert.Equal(t, []string{"3 degraded unresponsive", "3 ok none"}, r.changes())

			faults, recoveries := r.Events("watchdog.fault"), r.Events("watchdog.recovery")
			require.Len(t, faults, 1)
			require.Len(t, recoveries, 1)
			assert.Subset(t, faults[0].Attributes, map[string]string{"device_health.target.id": "probe/cuda", "error.type": kind, "hw.id": bad})
			assert.Equal(t, faults[0].Attributes["device_health.incident.id"], recoveries[0].Attributes["device_health.incident.id"])
			assert.Empty(t, telemetrytest.Probes(t, os.Getpid()))
		})
	}
}

func TestSeveralBadGPUsAreFoundOneByOne(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(4), "0 GetHandleByIndex !hang", "2 GetTemperature !crash"))
	r := start(t, cudaOnly, "timeout: 1s")
	r.AwaitState(nvmltest.UUID(3), "ok")
	assert.Equal(t, "offline", r.Next("nvidia-0", 1).Status(), "it never gave its UUID")
	assert.Equal(t, "offline", r.Next(nvmltest.UUID(2), 1).Status())

	driver.Remove("0 GetHandleByIndex !hang", "2 GetTemperature !crash")
	r.AwaitState(gpu0, "ok")
	r.AwaitState(nvmltest.UUID(2), "ok")
	placeholder := len(r.History("nvidia-0"))
	r.Next(gpu0, 3)
	assert.Len(t, r.History("nvidia-0"), placeholder)
}

func TestSlowGPUsAreNotBlamedForEachOther(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(4), "* GetTemperature !delay 400"))
	r := start(t, "{collection_interval: 400ms, timeout: 1200ms}")
	assert.Equal(t, "ok", r.Next(nvmltest.UUID(3), 2).State())
	assert.Empty(t, r.Events(""))
	assert.Greater(t, len(r.History("cpu")), len(r.History(gpu0))+2, "a slow backend holds no other up")
}

func TestGPUThatIsSlowToAttachGetsThrough(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(1), "0 GetHandleByIndex !delay 1200"))
	r := start(t, cudaOnly, "timeout: 800ms")
	r.AwaitState(gpu0, "ok")
	assert.Len(t, r.Events("watchdog.fault"), 1)
}

func TestLongSilenceIsAFailureUntilItAnswers(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(1))
	r := start(t, cudaOnly, "{timeout: 700ms, health: {silent_after: 1500ms}}")
	r.Next(gpu0, 1)
	driver.Add("0 GetTemperature !hang")
	assert.Equal(t, "offline", r.AwaitState(gpu0, "failed").Status())
	driver.Remove("0 GetTemperature !hang")
	events := r.AwaitEvents("device.state", 3)
	assert.Equal(t, []string{"0 degraded unresponsive", "0 failed silent", "0 ok none"}, r.changes())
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
	r := start(t, "{timeout: 800ms, backends: {cpu: , cuda: {init_timeout: 2s}}}")
	r.Next(gpu0, 1)
	driver.Add("- Init !hang")
	killProbe(t)

	assert.Equal(t, "none,not_read", r.AwaitState(gpu0, "unknown").Verdict(), "init may yet succeed")
	assert.Equal(t, "offline", r.AwaitState(gpu0, "degraded").Status())
	assert.Equal(t, "offline", r.AwaitState(nvmltest.UUID(1), "degraded").Status())
	r.AwaitValue(telemetrytest.Host, cudaUp, 0)
	r.Next("cpu", 2)

	driver.Remove("- Init !hang")
	r.AwaitState(gpu0, "ok")
	r.AwaitEvents("watchdog.recovery", 1)
	assert.Len(t, r.Events("watchdog.fault"), 1)
	assert.Len(t, r.warnings(), 1)
}

func TestKilledProbeIsNoGPUsFault(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(1), "0 GetTemperature !delay 200"))
	r := start(t, cudaOnly)
	r.Next(gpu0, 1)
	killProbe(t)
	r.AwaitEvents("watchdog.recovery", 1)
	assert.Equal(t, "Target probe/cuda crashed: the probe was killed.", r.Events("watchdog.fault")[0].Body)
	assert.Empty(t, r.changes())
	assertValues(t, r.Next(telemetrytest.Host, 2), map[string]float64{
		"device_health.watchdog.faults{probe/cuda}": 1, "device_health.watchdog.restarts{probe/cuda}": 1,
		"device_health.watchdog.state{probe/cuda,active}": 1, "device_health.watchdog.breaker{closed,probe/cuda}": 1,
	})
}

func TestHostWithoutAGPUIsQuiet(t *testing.T) {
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
			r := start(t, hostWith(t, cards...))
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
	for name, config := range map[string]string{"named": cudaOnly, "on the bus": hostWith(t, card{address: "0000:1a:00.0"})} {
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

func TestDriverUpgradeIsFollowed(t *testing.T) {
	driver, r := oneH100(t)
	r.Next(gpu0, 1)
	driver.Add("* * !18", "- Init !18")
	assert.Equal(t, "none,driver_mismatch", r.AwaitState(gpu0, "unknown").Verdict())
	r.AwaitValue(telemetrytest.Host, cudaUp, 0)
	r.Next(gpu0, 10)

	driver.Add("- GetDriverVersion 595.58.03")
	driver.Remove("* * !18", "- Init !18")
	assert.Contains(t, r.AwaitState(gpu0, "ok").Values, "device_health.info{cuda,0,0000:1a:00.0,595.58.03,Simulated H100,NVIDIA}")
	require.Len(t, r.warnings(), 1)
	assert.Contains(t, r.warnings()[0], "NVML error 18")
	assert.Empty(t, r.Events("watchdog.fault"))
}

func TestGPUOffTheBus(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	calls := driver.Trace()
	// No collection comes after the first, so the error itself must set off the read.
	r := start(t, cudaOnly, "collection_interval: 1h")
	r.Next(gpu0, 1)

	began := time.Now()
	driver.Add("1 Xid 79", "1 * !15", "- EventSetWait !15")
	d := r.AwaitState(nvmltest.UUID(1), "failed")
	assert.Equal(t, []string{"offline", "reboot_node,lost"}, []string{d.Status(), d.Verdict()})
	assertValues(t, d, map[string]float64{"hw.errors{driver,gpu}": 1})
	assert.Subset(t, r.AwaitEvents("device.error", 1)[0].Attributes,
		map[string]string{"hw.id": nvmltest.UUID(1), "device_health.error.code": "79", "device_health.error.count": "1"})

	driver.Add("0 Xid 13")
	r.AwaitValue(gpu0, "hw.errors{driver,gpu}", 1)
	waits := len(slices.DeleteFunc(calls(), func(call string) bool { return !strings.HasSuffix(call, "EventSetWait") }))
	assert.Less(t, waits, 15+int(time.Since(began).Seconds()), "the wait backs off")
	assert.Equal(t, []string{"1 failed device_error", "1 failed lost"}, r.changes(), "the error does not wait for the read")
	assert.Empty(t, r.warnings())

	driver.Remove("1 * !15", "- EventSetWait !15")
	r.AwaitState(nvmltest.UUID(1), "ok")
	assert.Empty(t, r.Events("watchdog.fault"))
}

func TestStormOfErrorsIsFoldedAndCounted(t *testing.T) {
	driver, r := oneH100(t)
	r.Next(gpu0, 1)
	driver.Add("0 Xid 45 5000")
	assert.Equal(t, "ok", r.AwaitValue(gpu0, "hw.errors{driver,gpu}", 5000).State())
	r.stop()
	events, total := r.Events("device.error"), 0
	for _, e := range events {
		count, err := strconv.Atoi(e.Attributes["device_health.error.count"])
		require.NoError(t, err)
		total += count
	}
	assert.Equal(t, 5000, total)
	assert.Less(t, len(events), 1000)
}

func TestLostAccessIsUnknownAndNotAFailure(t *testing.T) {
	driver, r := oneH100(t)
	r.Next(gpu0, 1)
	driver.Add("* * !999", "- Init !999")
	r.AwaitState(gpu0, "unknown")
	d := r.Next(gpu0, 10)
	assert.Equal(t, []string{"unknown", "unknown", "none,access_lost"}, []string{d.Status(), d.State(), d.Verdict()})
	assertAbsent(t, d, "device_health.score", "device_health.available", "hw.temperature")

	driver.Remove("* * !999", "- Init !999")
	assertValues(t, r.AwaitState(gpu0, "ok"), map[string]float64{"device_health.nvlink.links{up}": 18})
	r.AwaitEvents("device.state", 2)
	assert.Equal(t, []string{"0 unknown access_lost", "0 ok none"}, r.changes())
	assert.Empty(t, r.Events("watchdog.fault"))
}

func TestWhatAReadShowsIsTheVerdict(t *testing.T) {
	driver, r := oneH100(t, "0 GetUtilizationRates 0 0", "0 Field/185 70000")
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

func TestGPUsAreKnownByUUIDThroughARenumbering(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(3), "2 GetTemperature 42"))
	r := start(t, cudaOnly)
	r.Next(gpu0, 1)

	// GPU 1 leaves the bus, and a new probe finds GPU 2 in its place.
	driver.Add("1 * !15")
	r.AwaitState(nvmltest.UUID(1), "failed")
	renumbered := []string{"- GetCount 2", "- Init !hang", "1 GetUUID " + nvmltest.UUID(2), "1 GetTemperature 42"}
	driver.Add("- Init !hang")
	for _, pid := range telemetrytest.Probes(t, os.Getpid()) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // A trial may have ended by itself.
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
	assert.Equal(t, []string{gpu0, nvmltest.UUID(2), "nvidia-missing-1"}, r.IDs(), "a GPU that is hidden from us is no fault")

	driver.Remove("- GetCount 3")
	r.AwaitState(nvmltest.UUID(3), "ok")
	missing := len(r.History("nvidia-missing-1"))
	r.Next(gpu0, 3)
	assert.Len(t, r.History("nvidia-missing-1"), missing)
}

func TestEventsNeedNoMetrics(t *testing.T) {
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
	metrics.Next(gpu0, 3)
	require.Len(t, r.warnings(), 1)
	assert.Contains(t, r.log.All()[0].ContextMap()["event"], "Reset required")
}

func TestOneProbeForEachReceiver(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	first, second := start(t, cudaOnly), start(t, cudaOnly)
	first.Next(gpu0, 1)
	second.Next(gpu0, 1)
	assert.Len(t, telemetrytest.Probes(t, os.Getpid()), 2, "each is in two pipelines")
	first.stop()
	second.Next(gpu0, 2)
	assert.Len(t, telemetrytest.Probes(t, os.Getpid()), 1)
}

func TestAnUnknownErrorOfOneGPUAloneIsItsFault(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(3), "0 * !999"))
	r := start(t, cudaOnly, "health: {silent_after: 300ms}")
	assert.Equal(t, "inspect,silent", r.AwaitState("nvidia-0", "failed").Verdict(), "it fell off the bus before the start")

	driver.Remove("0 * !999")
	r.AwaitState(gpu0, "ok")
	r.Next(gpu0, 3)
	driver.Add("* * !999", "- Init !999")
	for index := range 3 {
		r.AwaitState(nvmltest.UUID(index), "unknown")
	}
	r.Next(gpu0, 10)
	r.AwaitEvents("device.state", 4)
	for _, change := range r.changes() {
		if !strings.HasPrefix(change, "nvidia-0") {
			assert.Contains(t, change, "unknown access_lost", "lost access takes them all")
		}
	}
}

func TestAGPUWithoutPowerOrInterruptsIsNotALackOfAccess(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(2), "0 GetHandleByIndex !8", "1 GetHandleByIndex !11"))
	r := start(t, cudaOnly)
	for _, id := range []string{"nvidia-0", "nvidia-1"} {
		assert.Equal(t, "inspect,unavailable", r.Next(id, 1).Verdict())
	}
}
