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

func TestDoctorNamesTheLineAndRefusesOnlyWhatTheCollectorRefuses(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]struct {
		status int
		output string
	}{
		"    host_name: node-1":             {0, "^The collector accepts the configuration.\n$"},
		"    host_name: “node-1”":           {0, "(?s)accepts.*Warning: .*local.yaml, line 3: a smart quote"},
		"    collection_interval: “10s”":    {1, "(?s)collection_interval.*local.yaml, line 3: a smart quote"},
		"\thost_name: node-1":               {1, "local.yaml, line 3: a tab"},
		"    \u00a0host_name: node-1":       {1, "local.yaml, line 3: a no-break space"},
		"```":                               {1, "local.yaml, line 3: a Markdown code fence"},
		"    host_name: node: 1":            {1, "local.yaml is not a YAML file.*line 3"},
		"    hostname: node-1":              {1, "invalid keys: hostname"},
		"    watchdog: {py_spy: /bin/true}": {0, "accepts"},
	} {
		dir := telemetrytest.Tree(t, t.TempDir(), map[string]string{"local.yaml": "receivers:\n  device_health:\n" + line + "\n"})
		doctor := exec.Command(repository+"/bin/devicehealth", "doctor", "--config", repository+"/deploy/collector/config.yaml",
			"--config=file:"+dir+"/local.yaml", "--config", "yaml:{}", "--set", "processors.memory_limiter.limit_mib=300")
		output, _ := doctor.CombinedOutput()
		assert.Equal(t, want.status, doctor.ProcessState.ExitCode(), line)
		assert.Regexp(t, want.output, string(output), line)
	}
}

func TestDoctorChecksOnlyTheYAMLWithoutTheCollector(t *testing.T) {
	t.Parallel()
	dir := telemetrytest.Tree(t, t.TempDir(), map[string]string{"config.yaml": "receivers: {other: }\n"})
	succeed(t, exec.Command("cp", repository+"/bin/devicehealth", dir))
	output := succeed(t, exec.Command(dir+"/devicehealth", "doctor", "--config", dir+"/config.yaml"), "PATH=")
	assert.Contains(t, output, "Its settings were not checked")
}
