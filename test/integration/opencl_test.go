//go:build linux && cgo

package integration

import (
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	cl "github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/opencltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const (
	// openCLOnce runs the probe once during a test, and openCLOften runs it repeatedly.
	// Both set wake_devices, so that the power state of the machine's real GPUs does not matter.
	openCLOnce  = "backends: {opencl: {wake_devices: true}}"
	openCLOften = "backends: {opencl: {wake_devices: true, interval: 100ms}}"
	openCLUp    = "device_health.backend.up{opencl}"

	openCLCard   = "0000:03:00.0"
	openCLMemory = "device_health.opencl.memory.limit{global}"
	openCLFLOPS  = "device_health.opencl.estimated_flops"
)

var openCLRadeon = cl.GPU("Advanced Micro Devices, Inc.", "Radeon").At(openCLCard)

func openCLSeries(d telemetrytest.Device) map[string]float64 {
	values := maps.Clone(d.Values)
	maps.DeleteFunc(values, func(series string, _ float64) bool { return !strings.HasPrefix(series, "device_health.opencl.") })
	return values
}

func TestOpenCLAgreesWithClinfoOnPoCL(t *testing.T) {
	const icd = "/etc/OpenCL/vendors/pocl.icd"
	// Only PoCL is loaded, and its memory size is fixed so that it does not depend on the host's free memory.
	t.Setenv("OCL_ICD_VENDORS", icd)
	t.Setenv("POCL_MEMORY_LIMIT", "1")
	t.Setenv("POCL_CACHE_DIR", t.TempDir())
	output, err := exec.Command("clinfo", "--raw").Output()
	if err != nil || !strings.Contains(string(output), "[POCL/0]") {
		require.NotEqual(t, "true", os.Getenv("CI"), "install clinfo and pocl-opencl-icd: %v", err)
		t.Skip("needs clinfo and pocl-opencl-icd")
	}
	clinfo := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^\[POCL/0\] +CL_(\w+) +(.*)$`).FindAllStringSubmatch(string(output), -1) {
		clinfo[strings.TrimPrefix(match[1], "DEVICE_")] = strings.Join(strings.Fields(match[2]), " ")
	}
	number := func(name string) float64 {
		value, err := strconv.ParseFloat(strings.NewReplacer("CL_TRUE", "1", "CL_FALSE", "0").Replace(clinfo[name]), 64)
		require.NoError(t, err, name)
		return value
	}

	r := start(t, openCLOnce)
	d := r.AwaitValue("cpu", "device_health.score", 1)
	got := openCLSeries(d)
	clock := number("MAX_CLOCK_FREQUENCY") * 1e6
	// Without cpufreq, PoCL reports the current clock as the maximum.
	assert.InEpsilon(t, clock, got["device_health.opencl.clock.limit"], clockTolerance(t))
	clock = got["device_health.opencl.clock.limit"]
	assert.Equal(t, map[string]float64{
		"device_health.opencl.available":                        number("AVAILABLE"),
		"device_health.opencl.compiler":                         number("COMPILER_AVAILABLE"),
		openCLMemory:                                            number("GLOBAL_MEM_SIZE"),
		"device_health.opencl.memory.limit{local}":              number("LOCAL_MEM_SIZE"),
		"device_health.opencl.memory.limit{largest_allocation}": number("MAX_MEM_ALLOC_SIZE"),
		"device_health.opencl.clock.limit":                      clock,
		"device_health.opencl.compute_units":                    number("MAX_COMPUTE_UNITS"),
		openCLFLOPS:                                             number("MAX_COMPUTE_UNITS") * clock * number("NATIVE_VECTOR_WIDTH_FLOAT") * 2,
	}, got)
	assert.Contains(t, d.Values, fmt.Sprintf("device_health.info{opencl,%s,%s,%s}", clinfo["DRIVER_VERSION"], clinfo["NAME"], clinfo["VENDOR"]))
	assert.Equal(t, []string{"cpu"}, r.IDs())
	assert.Empty(t, r.warnings())

	mapped, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	assert.NotRegexp(t, `(?i)libOpenCL|libpocl|libLLVM`, string(mapped), "the collector's own process must not load OpenCL")
	assert.Empty(t, telemetrytest.Probes(t, os.Getpid()), "the probe must have exited")
}

// clockTolerance returns 0, unless the CPU's clock varies.
func clockTolerance(t *testing.T) float64 {
	t.Helper()
	clocks := map[string]bool{}
	for range 5 {
		info, err := os.ReadFile("/proc/cpuinfo")
		require.NoError(t, err)
		for _, line := range regexp.MustCompile(`cpu MHz.*`).FindAllString(string(info), -1) {
			clocks[line] = true
		}
	}
	if len(clocks) > 1 {
		return 4
	}
	return 0
}

func TestOpenCLRepeatsOneProbeResultAtEveryCollection(t *testing.T) {
	library := cl.New(t, cl.With(openCLRadeon))
	r := start(t, openCLOnce)
	r.Next(openCLCard, 5)
	for _, d := range r.History(openCLCard) {
		assert.Equal(t, map[string]float64{
			"device_health.opencl.available":                        1,
			"device_health.opencl.compiler":                         1,
			openCLMemory:                                            8 << 30,
			"device_health.opencl.memory.limit{local}":              64 << 10,
			"device_health.opencl.memory.limit{largest_allocation}": 2 << 30,
			"device_health.opencl.clock.limit":                      1.5e9,
			"device_health.opencl.compute_units":                    40,
			openCLFLOPS:                                             7.68e12,
		}, openCLSeries(d))
		assertValues(t, d, map[string]float64{
			"hw.gpu.memory.limit": 8 << 30, "device_health.score": 1, "device_health.available": 1,
			"device_health.info{opencl,0000:03:00.0,1.2.3,Radeon,Advanced Micro Devices, Inc.}": 1,
		})
	}
	assert.Len(t, library.Loads(), 1)
	assert.NotContains(t, library.Loads(), strconv.Itoa(os.Getpid()))
	assert.Empty(t, r.Events(""))
}

func TestOpenCLScores(t *testing.T) {
	small := func(d cl.Device) cl.Device { return d.Long(cl.GlobalMemory, 256<<20-1) }
	cl.New(t, cl.With(
		cl.GPU("", "enough").Long(cl.GlobalMemory, 256<<20),
		small(cl.GPU("", "small")),
		cl.GPU("", "no compiler").Int(cl.Compiler, 0),
		small(cl.GPU("", "both")).Int(cl.Compiler, 0),
		cl.GPU("", "unavailable").Int(cl.Available, 0),
		cl.Device{}.Text(cl.Name, "no properties"),
	))
	r := start(t, openCLOnce)
	for id, want := range map[string]string{
		"enough": "1 healthy ok", "small": "0.9 warning ok", "no-compiler": "0.8 warning ok", "both": "0.7 warning ok", "unavailable": "0 offline degraded",
	} {
		d := r.Next("opencl-"+id, 1)
		assert.Equal(t, want, fmt.Sprint(d.Values["device_health.score"], " ", d.Status(), " ", d.State()), id)
	}
	unavailable := r.Next("opencl-unavailable", 1)
	assert.Equal(t, "inspect,unavailable", unavailable.Verdict())
	assertValues(t, unavailable, map[string]float64{"device_health.opencl.available": 0, "device_health.available": 0, openCLMemory: 8 << 30})

	noProperties := r.Next("opencl-no-properties", 1)
	assert.Equal(t, "unknown", noProperties.Status(), "a device with no readings must not be reported as healthy")
	assert.NotContains(t, noProperties.Values, "device_health.score")
	assert.Empty(t, openCLSeries(noProperties))
}

func TestOpenCLSentinelValuesAreOmittedAndCounted(t *testing.T) {
	cl.New(t, cl.With(openCLRadeon.Long(cl.GlobalMemory, math.MaxUint64).Int(cl.ClockMHz, math.MaxUint32).Int(cl.ComputeUnits, 1)))
	r := start(t, openCLOnce)
	r.Next(openCLCard, 1)
	d := r.History(openCLCard)[0]
	for _, series := range []string{openCLMemory, "hw.gpu.memory.limit", "device_health.opencl.clock.limit", openCLFLOPS} {
		assert.NotContains(t, d.Values, series)
	}
	assert.GreaterOrEqual(t, d.Values["device_health.rejected_readings"], 2.0)
	assertValues(t, d, map[string]float64{"device_health.opencl.compute_units": 1, "device_health.score": 1})
}

func TestOpenCLIdentitySurvivesReenumeration(t *testing.T) {
	const first, second = "GPU-11111111-2222-3333-4444-555555555555", "GPU-aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"
	a, b := cl.NVIDIA("H100", first).At("0000:1a:00.0"), cl.NVIDIA("H100", second).At("0000:1b:00.0").Long(cl.GlobalMemory, 4<<30)
	other := cl.Platform{Name: "Other", Devices: []cl.Device{cl.GPU("Mesa", "NV180").At("0000:1a:00.0").Int(cl.Compiler, 0), cl.CPU("Xeon")}}
	library := cl.New(t, cl.With(a, b), other)
	r := start(t, openCLOften)
	r.AwaitValue(first, "device_health.score", 1)
	library.Set(other, cl.With(b, a.Int(cl.ClockMHz, 1000)))
	assertValues(t, r.AwaitValue(first, "device_health.opencl.clock.limit", 1e9), map[string]float64{openCLMemory: 8 << 30})
	assertValues(t, r.Next(second, 1), map[string]float64{openCLMemory: 4 << 30})
	assert.Equal(t, []string{first, second, "cpu"}, r.IDs())
	assert.NotContains(t, r.Next("cpu", 1).Values, "system.memory.limit", "OpenCL's memory size must not be reported as the host's memory")
}

func TestOpenCLRecoversAfterAFailedProbe(t *testing.T) {
	for failure, problem := range map[cl.Failure]string{
		cl.Hang:          "OpenCL did not answer in 5s, while listing the platforms",
		cl.Crash:         "the probe ended while listing the platforms (",
		cl.ErrorCode(-6): "clGetPlatformIDs failed with error -6",
	} {
		t.Run(problem, func(t *testing.T) {
			library := cl.New(t, cl.With(openCLRadeon))
			r := start(t, openCLOften, "backends: {opencl: {init_timeout: 5s}, cpu: }")
			r.AwaitState(openCLCard, "ok")
			library.Fail(failure)
			lost := r.AwaitState(openCLCard, "unknown")
			assert.Empty(t, openCLSeries(lost))
			assert.NotContains(t, lost.Values, "device_health.score")
			assertValues(t, r.AwaitValue(telemetrytest.Host, openCLUp, 0), map[string]float64{"device_health.backend.up{cpu}": 1})
			assert.Equal(t, "ok", r.Next("cpu", 1).State())

			library.Set(cl.With(openCLRadeon))
			r.AwaitValue(openCLCard, "device_health.score", 1)
			r.AwaitValue(telemetrytest.Host, openCLUp, 1)
			assert.Contains(t, strings.Join(r.warnings(), "\n"), problem)
		})
	}
}

func TestOpenCLHangDoesNotDelayShutdown(t *testing.T) {
	library := cl.New(t)
	library.Fail(cl.Hang)
	r := start(t, openCLOnce, "backends: {opencl: {init_timeout: 1h}}")
	require.Eventually(t, func() bool { return len(library.Loads()) == 1 }, telemetrytest.Timeout, time.Millisecond)
	r.Next(telemetrytest.Host, 2)
	r.stop()
	require.Eventually(t, func() bool { return len(telemetrytest.Probes(t, os.Getpid())) == 0 }, telemetrytest.Timeout, time.Millisecond)
	assert.Empty(t, r.warnings())
}

func TestOpenCLPlatformFailureDoesNotAffectOtherPlatforms(t *testing.T) {
	other := cl.Platform{Name: "Other", Devices: []cl.Device{cl.CPU("Xeon")}}
	library := cl.New(t, cl.With(openCLRadeon), other)
	r := start(t, openCLOften)
	r.AwaitState(openCLCard, "ok")
	library.Set(cl.Platform{Name: "Broken", Failure: cl.ErrorCode(-5)}, other)
	r.AwaitValue(openCLCard, "device_health.verdict{none,not_read}", 1)
	r.AwaitValue(telemetrytest.Host, openCLUp, 0)
	assert.Equal(t, "healthy", r.Next("cpu", 1).Status())
	require.Len(t, r.warnings(), 1)
	assert.Contains(t, r.warnings()[0], `the platform "Broken" cannot list its devices (error -5)`)

	library.Set(other)
	assert.Equal(t, "unknown", r.AwaitValue(openCLCard, "device_health.verdict{none,driver_absent}", 1).State())
	r.AwaitValue(telemetrytest.Host, openCLUp, 1)
}

func TestOpenCLWarnsAboutAMissingComponentAndDetectsItsInstallation(t *testing.T) {
	for advice, removeComponent := range map[string]func(*cl.Library){
		"install it (ocl-icd-libopencl1": (*cl.Library).Uninstall,
		"install a vendor's driver":      func(l *cl.Library) { l.Set() },
		"that it may open the GPUs":      func(l *cl.Library) { l.Set(cl.With()) },
	} {
		t.Run(advice, func(t *testing.T) {
			library := cl.New(t)
			removeComponent(library)
			r := start(t, openCLOften)
			r.AwaitValue(telemetrytest.Host, openCLUp, 0)
			library.Set(cl.With(openCLRadeon))
			library.Install()
			r.AwaitState(openCLCard, "ok")
			require.Len(t, r.warnings(), 1)
			assert.Contains(t, r.warnings()[0], advice)
		})
	}
}

func TestOpenCLDoesNotWakeASuspendedCard(t *testing.T) {
	root := t.TempDir()
	setPowerStatus := func(driver, address, status string) {
		dir := filepath.Join(root, "sys/bus/pci/drivers", driver, address, "power")
		require.NoError(t, os.MkdirAll(dir, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "runtime_status"), []byte(status+"\n"), 0o600))
	}
	require.NoError(t, os.Mkdir(filepath.Join(root, "proc"), 0o700))
	setPowerStatus("amdgpu", openCLCard, "suspended")
	setPowerStatus("vfio-pci", "0000:04:00.0", "suspended")
	library := cl.New(t, cl.With(openCLRadeon))

	r := start(t, "backends: {opencl: {interval: 100ms}}", "root_path: "+root)
	r.AwaitValue(telemetrytest.Host, openCLUp, 0)
	r.Next(telemetrytest.Host, 4)
	assert.Empty(t, library.Loads())
	assert.Equal(t, 1, r.log.FilterMessageSnippet("wake_devices").Len())
	setPowerStatus("amdgpu", openCLCard, "active")
	r.AwaitState(openCLCard, "ok")
	setPowerStatus("amdgpu", openCLCard, "suspended")
	r.AwaitValue(openCLCard, "device_health.verdict{none,suspended}", 1)
	assert.Empty(t, r.warnings())

	start(t, openCLOnce, "root_path: "+root).AwaitState(openCLCard, "ok")
}

func TestOpenCLRejectsDurationsWithoutAUnit(t *testing.T) {
	for _, key := range []string{"interval", "init_timeout"} {
		_, err := loadConfig(t, "backends: {opencl: {"+key+": 60}}")
		require.ErrorContains(t, err, key+" is 60ns: give a duration")
	}
}
