//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// capturesDir holds other people's data, so it is beside the checkout and not in it.
const capturesDir = "../../../shared/data/nvidia-smi"

func captureFiles(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(capturesDir, "*"))
	require.NoError(t, err)
	if len(files) == 0 && os.Getenv("CI") != "true" {
		t.Skip("there are no captures in " + capturesDir)
	}
	require.NotEmpty(t, files, "there are no captures in "+capturesDir)
	return files
}

func readCapture(t *testing.T, file string) ([]byte, *smi.Log) {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	log, err := smi.Parse(content)
	require.NoError(t, err)
	return content, log
}

// The replay takes its answers and its expectations from one parser, so these are read off the files.
func TestCapturesAreParsed(t *testing.T) {
	captureFiles(t)
	const mebibyte = 1 << 20
	for _, c := range []struct {
		file, label string
		want        map[string]float64
	}{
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
	} {
		_, log := readCapture(t, filepath.Join(capturesDir, c.file))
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

func TestRedactedCapturesKeepTheirReadings(t *testing.T) {
	for _, file := range captureFiles(t) {
		content, log := readCapture(t, file)
		redacted, err := smi.Parse(new(smi.Redactor).Redact(content))
		require.NoError(t, err, file)
		before, after := log.Devices(nil), redacted.Devices(nil)
		require.Len(t, after, len(before), file)
		for i := range before {
			assert.Equal(t, before[i].Readings, after[i].Readings, file)
			for _, path := range []string{"serial", "pdi", "platformInfo/chassis_serial_number", "platformInfo/gpu_fabric_guid"} {
				assert.NotRegexp(t, "[1-9]", after[i].GPU.Text(path), "%s of %s", path, file)
			}
		}
	}
}
