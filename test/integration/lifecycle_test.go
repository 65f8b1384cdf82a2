//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/devicehealthreceiver/devicehealthreceiver"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestShutdownStopsTheProbeAfterAFailedStart(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	config, err := loadConfig(t, baseConfig, cudaOnly, "api: {transport: unix, endpoint: "+file+"/api.sock}")
	require.NoError(t, err)
	recorder := telemetrytest.NewRecorder(t)
	r, err := devicehealthreceiver.NewFactory().CreateMetrics(t.Context(), receivertest.NewNopSettings(metadata.Type), config, recorder)
	require.NoError(t, err)

	require.ErrorContains(t, r.Start(t.Context(), componenttest.NewNopHost()), "api")
	recorder.Next(gpu0, 1)
	require.NoError(t, r.Shutdown(t.Context()))
	assert.Empty(t, telemetrytest.Probes(t, os.Getpid()))
}
