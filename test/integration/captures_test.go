//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/captures"
	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

const syntheticSMIDir = "../../testdata/nvidia-smi"

// forEachSMIFile runs a subtest for each file of nvidia-smi output: the synthetic files, and the captures if they exist.
func forEachSMIFile(t *testing.T, test func(t *testing.T, file string)) {
	runDir := func(t *testing.T, dir string) {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.NotEmpty(t, entries, dir)
		for _, entry := range entries {
			t.Run(entry.Name(), func(t *testing.T) { test(t, filepath.Join(dir, entry.Name())) })
		}
	}
	t.Run("synthetic", func(t *testing.T) { runDir(t, syntheticSMIDir) })
	t.Run("captured", func(t *testing.T) { runDir(t, captures.Path(t, "nvidia-smi")) })
}

func readSMIFile(t *testing.T, file string) ([]byte, *smi.Log) {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	log, err := smi.Parse(content)
	require.NoError(t, err)
	return content, log
}

// smiReadings is some of the readings of one device in a file of nvidia-smi output.
type smiReadings struct {
	file, label string
	want        map[string]float64
}

// The replay test uses the parser for both its input and its expected output, so it cannot find a bug in the parser.
// The values in the next two tests were read directly from the files.
func TestSyntheticSMIOutputIsParsed(t *testing.T) {
	assertSMIReadings(t, syntheticSMIDir, []smiReadings{
		{"synthetic-driver-470.xml", "GPU 0", map[string]float64{
			"hw.fan.speed_ratio": 0.45, "hw.gpu.memory.utilization": 0.25, "hw.power{gpu}": 178.25, "hw.errors{corrected,gpu}": 4,
			"hw.temperature.limit{high.degraded,core}": 94, "device_health.throttling{power}": 1, smi.ProcessMemory + "{700}": 2900 << 20,
		}},
		{"synthetic-driver-575-power-brake.txt", "GPU 0", map[string]float64{
			"hw.power{gpu}": 71.5, "hw.errors{corrected,gpu}": 3, "device_health.pcie.width": 16, "device_health.gpu.clock{memory}": 2600e6,
			"device_health.temperature.margin.limit{high.critical}": -8, "device_health.throttling.time{power_cap}": 1.5,
			smi.Throttling("power_brake"): 1, "device_health.throttling{power}": 2, "device_health.gpu.recovery_action": 0,
		}},
	})
}

func TestCapturedSMIOutputIsParsed(t *testing.T) {
	const mebibyte = 1 << 20
	assertSMIReadings(t, captures.Path(t, "nvidia-smi"), []smiReadings{
		{"qx-gb200.xml", "GPU 0", map[string]float64{
			"hw.temperature{core}": 27, "device_health.temperature.margin.limit{high.critical}": -5, "hw.power{gpu}": 165.93,
			"device_health.power.limit": 1200, "device_health.gpu.clock{memory}": 3996e6, "device_health.pcie.width": 16,
			"hw.gpu.memory.limit": 189471 * mebibyte, "device_health.throttling.time{power_cap}": 2.354613,
			"hw.errors{uncorrected,gpu}": 0, "device_health.gpu.recovery_action": 0,
		}},
		{"gtx-1070-ti.xml", "GPU 0", map[string]float64{"hw.fan.speed_ratio": 1, "hw.gpu.memory.utilization": 42.0 / 4096}},
		{"a100-sxm4-v12.xml", "GPU 0 MIG 3", map[string]float64{"hw.gpu.memory.limit": 19968 * mebibyte, "hw.gpu.memory.usage": 12 * mebibyte}},
		{"rtx-3080-v12.xml", "GPU 0", map[string]float64{smi.ProcessMemory + "{835}": 550 * mebibyte, smi.ProcessMemory + "{4044}": 541 * mebibyte}},
		{"h100x8-power-brake.txt", "GPU 7", map[string]float64{smi.Throttling("power_brake"): 1, "device_health.throttling{power}": 2}},
	})
}

func assertSMIReadings(t *testing.T, dir string, cases []smiReadings) {
	t.Helper()
	for _, c := range cases {
		_, log := readSMIFile(t, filepath.Join(dir, c.file))
		devices := log.Devices(nil)
		i := slices.IndexFunc(devices, func(d smi.Device) bool { return d.Label == c.label })
		require.GreaterOrEqual(t, i, 0, c.file)
		for series, want := range c.want {
			if assert.Contains(t, devices[i].Readings, series, c.file) {
				assert.InDelta(t, want, devices[i].Readings[series], 1e-9, "%s of %s", series, c.file)
			}
		}
	}
}

func TestRedactedSMIOutputKeepsItsReadings(t *testing.T) {
	forEachSMIFile(t, func(t *testing.T, file string) {
		content, log := readSMIFile(t, file)
		redacted, err := smi.Parse(new(smi.Redactor).Redact(content))
		require.NoError(t, err, file)
		before := log.Devices(nil)
		after := redacted.Devices(nil)
		require.Len(t, after, len(before), file)
		for i := range before {
			assert.Equal(t, before[i].Readings, after[i].Readings, file)
			for _, path := range []string{"serial", "pdi", "platformInfo/chassis_serial_number", "platformInfo/gpu_fabric_guid"} {
				assert.NotRegexp(t, "[1-9]", after[i].GPU.Text(path), "%s of %s", path, file)
			}
		}
	})
}
