//go:build linux && !cgo

package integration

import (
	"debug/elf"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/opencltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestWithoutCgoTheCollectorIsStaticallyLinked(t *testing.T) {
	self, err := elf.Open("/proc/self/exe")
	require.NoError(t, err)
	defer self.Close()
	libraries, err := self.ImportedLibraries()
	require.NoError(t, err)
	assert.Empty(t, libraries)
}

func TestWithoutCgoOpenCLIsReadByTheDevicehealthExecutable(t *testing.T) {
	opencltest.New(t, opencltest.With(opencltest.CPU("Xeon")))
	t.Setenv("PATH", t.TempDir())
	r := start(t, "backends: {opencl: {interval: 100ms, wake_devices: true}}")
	r.AwaitValue(telemetrytest.Host, "device_health.backend.up{opencl}", 0)
	require.Len(t, r.warnings(), 1)
	assert.Contains(t, r.warnings()[0], "cannot load OpenCL: put the devicehealth executable beside it or on PATH")

	binDir, err := filepath.Abs("../../bin")
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(binDir, "devicehealth"), "run make build first")
	t.Setenv("PATH", binDir)
	r.AwaitValue("cpu", "device_health.score", 1)
}
