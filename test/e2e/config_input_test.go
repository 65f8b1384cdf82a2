//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestConfigurationWithBOMAndCRLFAndMixedIDFormats(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(4))
	recorder := telemetrytest.NewRecorder(t)
	config := "\uFEFF" + strings.ReplaceAll(fmt.Sprintf(`receivers:
  device_health:
    collection_interval: 100ms
    kernel_log: {enabled: false}
    backends:
      cuda:
    devices:
      include:
        - %s
        - 00000000:1B:00.0
        - 1C:00.0
exporters:
  otlp_grpc: {endpoint: "%s", tls: {insecure: true}}
service:
  telemetry: {metrics: {level: none}}
  pipelines:
    metrics: {receivers: [device_health], exporters: [otlp_grpc]}
`, strings.ToUpper(gpu0), serveOTLP(t, recorder)), "\n", "\r\n")
	file := filepath.Join(t.TempDir(), "from windows.yaml")
	require.NoError(t, os.WriteFile(file, []byte(config), 0o600))

	run(t, exec.Command(binary, "--config", file))
	recorder.Next(gpu0, 2)
	assert.Equal(t, []string{gpu0, nvmltest.UUID(1), nvmltest.UUID(2)}, recorder.IDs())
}
