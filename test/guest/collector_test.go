//go:build linux

package guest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	// cli finds the stand-in NVML, if the test has put one in /share.
	cli       = "LD_LIBRARY_PATH=/share devicehealth "
	viaSocket = " --socket /run/test.sock"
)

// configFormat has %s for more of the receiver's settings.
const configFormat = `
extensions:
  file_storage: {directory: /var/lib/test, create_directory: true}
receivers:
  device_health: {collection_interval: 1s, initial_delay: 0s, storage: file_storage, api: {endpoint: /run/test.sock}, %s}
exporters:
  file: {path: /tmp/events}
  file/metrics: {path: /dev/null}
service:
  extensions: [file_storage]
  telemetry: {metrics: {level: none}}
  pipelines:
    metrics: {receivers: [device_health], exporters: [file/metrics]}
    logs: {receivers: [device_health], exporters: [file]}
`

func (m *machine) copyExecutables() {
	m.copy("/usr/local/bin", "../../bin/devicehealth", "../../bin/otelcol-devicehealth")
}

// startCollector starts a collector, in place of any that runs.
func (m *machine) startCollector(settings string) {
	m.write("config.yaml", fmt.Sprintf(configFormat, settings))
	m.try("systemctl stop collector")
	m.run("systemd-run --unit collector --collect -E LD_LIBRARY_PATH=/share otelcol-devicehealth --config /share/config.yaml")
}

// await waits until the collector's devices of a kind have the given descriptions.
func (m *machine) await(kind device.Kind, describe func(*device.Snapshot) string, want ...string) {
	m.t.Helper()
	var got []string
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		var status client.Devices
		if output, ok := m.try(cli + "status --json" + viaSocket); ok {
			require.NoError(m.t, json.Unmarshal([]byte(output), &status), output)
		}
		got = nil
		for _, s := range status.Devices {
			if s.Kind == kind {
				got = append(got, describe(&s))
			}
		}
		if slices.Equal(got, want) {
			return
		}
	}
	require.Equal(m.t, want, got, m.run("dmesg | tail -n 40; journalctl -u collector -n 20"))
}

// verdict describes a device by its verdict, and the error or the reason that caused it.
func verdict(s *device.Snapshot) string {
	if s.Fault.Reason == device.ReasonNone {
		return "ok"
	}
	return fmt.Sprint(s.Fault.State, " ", cmp.Or(s.Fault.Code, s.Fault.Reason.String()))
}

// directCheck returns the line of a check that asks no collector.
func (m *machine) directCheck(as, flags string) string {
	output, _ := m.try(as + " env " + cli + "check --local " + flags)
	return strings.TrimSpace(output)
}
