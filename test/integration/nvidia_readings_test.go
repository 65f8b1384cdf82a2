//go:build linux

package integration

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display/points"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const cudaOnly = "backends: {cuda: }"

var gpu0 = nvmltest.UUID(0)

// startOneH100 starts a receiver on one stand-in H100, with additional scenario lines.
func startOneH100(t *testing.T, lines ...string) (*nvmltest.TestDriver, *testReceiver) {
	t.Helper()
	driver := nvmltest.New(t, append(nvmltest.H100s(1), lines...))
	return driver, start(t, cudaOnly)
}

func assertValues(t *testing.T, d telemetrytest.Device, want map[string]float64) {
	t.Helper()
	got := maps.Clone(d.Values)
	maps.DeleteFunc(got, func(series string, _ float64) bool {
		_, ok := want[series]
		return !ok
	})
	assert.Equal(t, want, got)
}

func assertAbsent(t *testing.T, d telemetrytest.Device, prefixes ...string) {
	t.Helper()
	for series := range d.Values {
		for _, prefix := range prefixes {
			assert.False(t, strings.HasPrefix(series, prefix), "%s is %v", series, d.Values[series])
		}
	}
}

func TestH100Golden(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	r := start(t, cudaOnly, "collection_interval: 400ms")
	r.Await(gpu0, func(d telemetrytest.Device) bool { return d.Values["hw.gpu.io{receive}"] > 0 })
	r.stop()

	var lines []string
	// The host's resource is last. A Slurm job that runs on this machine would come before it.
	resources := r.LastBatch().ResourceMetrics()
	for metric, point := range points.All(resources.At(resources.Len() - 1)) {
		if _, ofDevice := point.Attributes().Get("hw.id"); !ofDevice {
			continue
		}
		value := strconv.FormatFloat(points.Value(point), 'f', -1, 64)
		if metric.Name() == "hw.gpu.io" {
			value = "(grows)"
		}
		attributes := strings.TrimPrefix(fmt.Sprint(point.Attributes().AsRaw()), "map")
		lines = append(lines, fmt.Sprintln(metric.Name(), attributes, value, metric.Unit()))
	}
	slices.Sort(lines)
	const golden = "../../testdata/h100.golden"
	if *update {
		require.NoError(t, os.WriteFile(golden, []byte(strings.Join(lines, "")), 0o600))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	assert.Equal(t, string(want), strings.Join(lines, ""), "to rewrite the golden file, run go test ./test/integration -run Golden -update")
}

func TestBusyGPUHasALowerScoreButNoFault(t *testing.T) {
	driver, r := startOneH100(t)
	d := r.Next(gpu0, 1)
	assertValues(t, d, map[string]float64{"device_health.score": 0.94})
	assert.Equal(t, "healthy", d.Status())

	driver.Add("0 GetTemperature 82", "0 GetUtilizationRates 96 50", "0 GetMemoryInfo_v2 1000 920 80 0", "0 Field/185 690000", "0 GetCurrentClocksEventReasons 4")
	d = r.Next(gpu0, 3)
	assertValues(t, d, map[string]float64{"device_health.score": 0.75, "device_health.throttling{power}": 1})
	assert.Equal(t, []string{"warning", "ok"}, []string{d.Status(), d.State()})

	// An inference server: memory is almost full, power is at the cap, and the driver lowers the clocks because of heat.
	driver.Add("0 GetMemoryInfo_v2 1000 950 50 0", "0 Field/185 700000", "0 GetCurrentClocksEventReasons 24")
	assert.Equal(t, "ok", r.Next(gpu0, 10).State())
	assert.Empty(t, r.Events(""))
}

func TestCallsPerCollection(t *testing.T) {
	calls := nvmltest.New(t, nvmltest.H100s(1)).Trace()
	r := start(t, cudaOnly, "collection_interval: 150ms")
	r.Next(gpu0, 5)
	r.stop()

	// The last complete read is between the last two calls of GetFieldValues.
	trace := strings.Split(strings.Join(calls(), "\n"), "0 GetFieldValues\n")
	read := slices.DeleteFunc(strings.Split(strings.TrimSpace(trace[len(trace)-2]), "\n"), func(call string) bool {
		return strings.Contains(call, "Field/") || strings.Contains(call, "EventSetWait") || strings.Contains(call, "Gpm")
	})
	assert.Equal(t, []string{
		"0 GetTemperature/0", "0 GetMarginTemperature", "0 GetUtilizationRates", "0 GetEncoderUtilization", "0 GetDecoderUtilization",
		"0 GetClockInfo/0", "0 GetClockInfo/1", "0 GetClockInfo/2", "0 GetCurrPcieLinkGeneration", "0 GetCurrPcieLinkWidth",
		"0 GetCurrentClocksEventReasons", "0 GetMemoryInfo_v2", "0 GetSramEccErrorStatus", "0 GetUnrepairableMemoryFlag_v1",
		"0 GetRepairStatus", "0 GetGpuFabricInfo/3", "0 GetComputeRunningProcesses", "0 GetGraphicsRunningProcesses", "0 GetMigMode",
	}, read, "a read must make only these calls, besides GetFieldValues and two GPM calls")

	all := strings.Join(calls(), "\n") + "\n"
	for _, once := range []string{"GetName", "GetSerial", "GetMaxPcieLinkWidth", "Field/194", "GetFanSpeed", "Field/29", "Field/226", "GetMaxClockInfo/0"} {
		assert.Equal(t, 1, strings.Count(all, "0 "+once+"\n"), "%s is constant, unsupported or redundant", once)
	}
	assert.NotContains(t, all, "GetPcieThroughput", "this call sleeps, and GPM has the same values")
}

func TestOlderDriverWithMissingSymbolsAndNoFields(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(1),
		"- GetDriverVersion 470.82.01", "* Field !3", "* GetTemperatureThreshold/1 89",
		"* GetPowerUsage 250500", "* GetEnforcedPowerLimit 400000", "* GetTotalEnergyConsumption 5000", "* GetPcieReplayCounter 7",
		"* GetCurrentClocksThrottleReasons 4", "* GetViolationStatus/0 3000000000", "* GetViolationStatus/1 500000000",
		"* GetTotalEccErrors/0/0 11", "* GetTotalEccErrors/1/0 0", "* GetRemappedRows 3 1 0 0", "* GetRetiredPages 5", "* GetRetiredPagesPendingStatus 0",
		"* GetNvLinkState/0 1", "* GetNvLinkState/1 1", "* GetNvLinkState/2 0", "* GetNvLinkErrorCounter/0 4"))
	driver.Install("nvmlDeviceGetMarginTemperature", "nvmlDeviceGetTemperatureV", "nvmlDeviceGetMemoryInfo_v2", "nvmlErrorString",
		"nvmlDeviceGetCurrentClocksEventReasons", "nvmlGpmMetricsGet", "nvmlEventSetWait_v2", "nvmlDeviceGetDecoderUtilization")
	r := start(t, cudaOnly)

	d := r.Next(gpu0, 3)
	assertValues(t, d, map[string]float64{
		"hw.temperature{core}": 59, "hw.temperature.limit{high.degraded,core}": 89,
		"hw.power{gpu}": 250.5, "device_health.power.limit": 400, "hw.energy{gpu}": 5, "device_health.pcie.replays": 7,
		"hw.gpu.memory.usage": 21152713932, "device_health.throttling.active{power_cap}": 1,
		"device_health.throttling.time{power_cap}": 3, "device_health.throttling.time{software_thermal}": 0.5,
		"hw.errors{corrected,gpu}": 11, "device_health.gpu.memory.remapped_rows{corrected}": 3, "device_health.gpu.memory.retired_pages{uncorrected}": 5,
		"device_health.nvlink.links{up}": 2, "device_health.nvlink.links{down}": 1, "device_health.nvlink.errors{replay}": 12,
	})
	assertAbsent(t, d, "device_health.temperature.margin", "hw.gpu.io", "hw.gpu.utilization{decoder}", "hw.errors{driver")
	assert.Empty(t, r.Events(""), "the missing symbols must not crash the probe")

	driver.Add("0 * !15")
	assert.Equal(t, "reboot_node,lost", r.AwaitState(gpu0, "failed").Verdict())
	assert.Empty(t, r.Events("watchdog.fault"), "formatting an error without nvmlErrorString must not crash the probe")
}

func TestSlowdownTimesFollowTheDriversNumbering(t *testing.T) {
	const brake = "device_health.throttling.time{power_brake}"
	for version, want := range map[string]float64{"570.148.08": 0, "575.51.03": 253, "580.76.05": 253, "580.82.07": 271, "580.105.08": 271, "590.48.01": 271} {
		t.Run(version, func(t *testing.T) {
			_, r := startOneH100(t, "- GetDriverVersion "+version, "* Field/253 253000000000", "* Field/271 271000000000")
			got, present := r.Next(gpu0, 1).Values[brake]
			assert.Equal(t, want > 0, present)
			assert.InDelta(t, want, got, 0)
		})
	}
}

func TestSentinelValuesAreOmittedAndCounted(t *testing.T) {
	_, r := startOneH100(t,
		"0 GetUtilizationRates 4294967295 11", "0 GetTemperature 2112", "0 GetMemoryInfo_v2 85899345920 18446744073709551615 5 0",
		"0 Field/185 18446744073709551000", "0 Field/94 4294967295", "0 GetCurrentClocksEventReasons ffffffffffffffff", "0 GpmQueryDeviceSupport 0")
	r.Next(gpu0, 2)
	for i, d := range r.History(gpu0) {
		assertAbsent(t, d, "hw.gpu.utilization{general}", "hw.temperature{core}", "hw.gpu.memory.usage", "hw.gpu.memory.utilization",
			"hw.power", "device_health.pcie.replays", "device_health.throttling{", "device_health.throttling.active", "device_health.score")
		assert.Equal(t, []string{"unknown", "ok"}, []string{d.Status(), d.State()})
		rejected := d.Values["device_health.rejected_readings"]
		assert.GreaterOrEqual(t, rejected, float64(6*(i+1)))
		assert.Zero(t, int(rejected)%6)
	}
}

func TestMemoryFallsBackToVersion1OfTheCall(t *testing.T) {
	driver, r := startOneH100(t)
	assertValues(t, r.Next(gpu0, 1), map[string]float64{"hw.gpu.memory.usage": 20615843020})
	driver.Add("0 GetMemoryInfo_v2 !999")
	assert.Equal(t, "ok", r.AwaitValue(gpu0, "hw.gpu.memory.usage", 21152713932).State())
	driver.Remove("0 GetMemoryInfo_v2 !999")
	r.AwaitValue(gpu0, "hw.gpu.memory.usage", 20615843020)
}

func TestUnsupportedReadingsAreOmittedFromMetricsAndScore(t *testing.T) {
	for name, c := range map[string]struct {
		lines  []string
		absent []string
		score  float64
	}{
		"unified memory": {[]string{"0 GetMemoryInfo_v2 !3", "0 GetMemoryInfo !3"}, []string{"hw.gpu.memory.", "device_health.score.factor{memory}"}, 0.933},
		"MIG":            {[]string{"0 GetUtilizationRates !3"}, []string{"hw.gpu.utilization{general}", "device_health.score.factor{utilization}"}, 0.975},
		"vGPU guest":     {[]string{"0 GetTemperature !3", "0 Field/82 0"}, []string{"hw.temperature", "device_health.score.factor{temperature}"}, 0.914},
	} {
		t.Run(name, func(t *testing.T) {
			_, r := startOneH100(t, c.lines...)
			d := r.Next(gpu0, 2)
			assertAbsent(t, d, append(c.absent, "device_health.rejected_readings")...)
			assertValues(t, d, map[string]float64{"device_health.score": c.score, "hw.status{ok,gpu}": 1})
		})
	}
}

func TestGPUWithNoSensorsIsReportedAsUnknown(t *testing.T) {
	nvmltest.New(t, nvmltest.GPUs(1))
	d := start(t, cudaOnly).Next(gpu0, 3)
	assert.Equal(t, []string{"unknown", "unknown", "none,no_sensors"}, []string{d.Status(), d.State(), d.Verdict()})
	assertValues(t, d, map[string]float64{"device_health.available": 1, "hw.status{failed,gpu}": 0})
	assertAbsent(t, d, "device_health.score", "hw.temperature", "hw.gpu")
}

func TestMarginsAreNotReportedAsTemperatureLimits(t *testing.T) {
	driver, r := startOneH100(t, "* GetTemperatureThreshold 45")
	d := r.Next(gpu0, 4)
	assertAbsent(t, d, "hw.temperature.limit")
	assertValues(t, d, map[string]float64{"device_health.temperature.margin.limit{high.degraded}": -2, "hw.status{ok,gpu}": 1})

	driver.Add("0 GetMarginTemperature -2", "0 GetTemperature 89")
	assert.Equal(t, "inspect,overheating", r.AwaitState(gpu0, "degraded").Verdict())
}

func TestCounterThatDecreasesGetsANewStartTime(t *testing.T) {
	driver, r := startOneH100(t)
	const energy, replays = "hw.energy{gpu}", "device_health.pcie.replays"
	before := r.Next(gpu0, 1)
	assert.True(t, before.Starts[energy].Before(before.Time.Add(-time.Second)), "the start time must be the host's boot time, not the receiver's start time")

	driver.Add("0 Field/83 1000")
	after := r.AwaitValue(gpu0, energy, 1)
	assert.WithinRange(t, after.Starts[energy], before.Time, after.Time.Add(-time.Nanosecond))
	assert.Equal(t, before.Starts[replays], after.Starts[replays])
	assert.Equal(t, after.Starts[energy], r.Next(gpu0, 2).Starts[energy])
}

func TestLinkThatGoesDownStaysInTheTrafficTotals(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(1))
	r := start(t, cudaOnly, `metrics: {device_health.nvlink.link.up: {enabled: true}, device_health.nvlink.link.io: {enabled: true},
		device_health.nvlink.link.errors: {enabled: true}}`)
	r.Next(gpu0, 1)
	driver.Add("0 Field/165/4 0", "0 Field/138/4 !3", "0 Field/165/5 2")
	r.AwaitValue(gpu0, "device_health.nvlink.links{down}", 1)
	d := r.Next(gpu0, 1)
	assertValues(t, d, map[string]float64{
		"device_health.nvlink.links{up}": 17, "device_health.nvlink.io{transmit}": 18 * 1000 * 1024,
		"device_health.nvlink.link.up{4}": 0, "device_health.nvlink.link.up{5}": 1,
		"device_health.nvlink.link.io{17,receive}": 2000 * 1024, "device_health.nvlink.link.errors{0,crc}": 2,
	})
	assertAbsent(t, d, "device_health.nvlink.link.io{4,transmit}")
}

func TestOnlyAGPUThatIsKnownToBeOlderLacksNVLink5Counters(t *testing.T) {
	const hopper, blackwell, unknown, unsupported = "9", "10", "4294967295", "!3"
	for architecture, want := range map[string]bool{hopper: false, blackwell: true, unknown: true, unsupported: true} {
		t.Run(architecture, func(t *testing.T) {
			_, r := startOneH100(t, "0 GetArchitecture "+architecture, "0 Field/221 1")
			values := r.Next(gpu0, 1).Values
			assert.Contains(t, values, "device_health.nvlink.errors{crc}")
			_, has := values["device_health.nvlink.errors{symbol}"]
			assert.Equal(t, want, has)
		})
	}
}

func TestNonexistentLinksAreNotCountedAsDown(t *testing.T) {
	_, r := startOneH100(t, "* GetNvLinkState 0")
	assertValues(t, r.Next(gpu0, 1), map[string]float64{"device_health.nvlink.links{up}": 18, "device_health.nvlink.links{down}": 0})
	r.stop()

	_, r = startOneH100(t, "* GetNvLinkState 0", "* Field/165 !3", "* Field/91 0")
	assertAbsent(t, r.Next(gpu0, 1), "device_health.nvlink")
}

func TestLinksAreReportedAfterATemporaryError(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(1), "* Field/165 !999"))
	r := start(t, cudaOnly, "collection_interval: 500ms")
	assertAbsent(t, r.Next(gpu0, 1), "device_health.nvlink")
	driver.Remove("* Field/165 !999")
	r.AwaitValue(gpu0, "device_health.nvlink.links{up}", 18)
}

func TestUntypedECCFieldsFallBackToGetTotalEccErrors(t *testing.T) {
	_, r := startOneH100(t, "0 Field/3 ?7", "0 Field/4 ?0", "0 GetTotalEccErrors/0/0 7")
	d := r.Next(gpu0, 2)
	assertValues(t, d, map[string]float64{"hw.errors{corrected,gpu}": 7})
	assertAbsent(t, d, "hw.errors{uncorrected")
}

func TestProfilingDoesNotAverageOverAnOutage(t *testing.T) {
	const activity = "device_health.gpu.activity{sm}"
	driver, r := startOneH100(t)
	r.AwaitValue(gpu0, activity, 0.95)
	// No other probe can start, so the probe that took the earlier sample keeps running.
	driver.Add("0 * !16", "- Init !999")
	r.AwaitState(gpu0, "failed")
	failed := r.Next(gpu0, 4).Time
	driver.Remove("0 * !16")
	r.AwaitValue(gpu0, activity, 0.95)

	history := r.History(gpu0)
	recovered := slices.IndexFunc(history, func(d telemetrytest.Device) bool { return d.Time.After(failed) && d.State() == "ok" })
	assertAbsent(t, history[recovered], activity, "hw.gpu.io")
}
