//go:build linux && !cgo

package integration

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestWithoutCgoNVMLIsReadByTheDevicehealthExecutable(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	t.Setenv("PATH", t.TempDir())
	r := start(t, cudaOnly)
	r.AwaitValue(telemetrytest.Host, cudaUp, 0)
	require.Len(t, r.warnings(), 1)
	assert.Contains(t, r.warnings()[0], "put the devicehealth executable beside it or on PATH")

	binDir, err := filepath.Abs("../../bin")
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(binDir, "devicehealth"), "run make build first")
	t.Setenv("PATH", binDir)
	r.AwaitValue(gpu0, "device_health.score", 0.94)
}
