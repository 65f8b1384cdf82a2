//go:build linux

package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var (
	mockControl  = flag.String("mock-ctl", "", "the nvml-mock-ctl executable of NVIDIA's mock library")
	mockProfiles = flag.String("mock-profiles", "", "the directory of the mock's profiles")
)

// mockNode is a collector on NVIDIA's mock library.
type mockNode struct {
	*telemetrytest.Recorder
	environment []string
	gpus        []string
}

func skipWithoutMock(t *testing.T) {
	if *nvmlDirectory == "" || *mockControl == "" || *mockProfiles == "" {
		t.Skip("NVIDIA's mock library needs -nvml, -mock-ctl and -mock-profiles")
	}
}

func startMockNode(t *testing.T, profile string) *mockNode {
	n := &mockNode{Recorder: telemetrytest.NewRecorder(t), environment: append(os.Environ(),
		"LD_LIBRARY_PATH="+*nvmlDirectory, "MOCK_NVML_CONFIG="+filepath.Join(*mockProfiles, profile),
		"MOCK_NVML_OVERRIDES="+filepath.Join(t.TempDir(), "overrides.yaml"), "MOCK_NVML_OVERRIDES_TTL=10ms")}
	command := collector(serveOTLP(t, n.Recorder), receiverWith("{collection_interval: 200ms, backends: {cuda: }, health: {limits: {boot_grace: 0s}}}"))
	command.Env = n.environment
	run(t, command)
	n.Next(telemetrytest.Host, 3)
	n.gpus = slices.DeleteFunc(n.IDs(), func(id string) bool { return !strings.HasPrefix(id, "GPU-") })
	require.NotEmpty(t, n.gpus)
	return n
}

func TestHealthyProfilesOfTheMockStayOK(t *testing.T) {
	skipWithoutMock(t)
	profiles, err := os.ReadDir(*mockProfiles)
	require.NoError(t, err)
	for _, profile := range profiles {
		t.Run(profile.Name(), func(t *testing.T) {
			t.Parallel()
			n := startMockNode(t, profile.Name())
			n.Next(n.gpus[0], 20)
			for _, id := range n.gpus {
				assert.Equal(t, "ok", n.Next(id, 1).State())
			}
			assert.Empty(t, n.Events(""))
		})
	}
}

func TestFaultsOfTheMockGiveVerdicts(t *testing.T) {
	skipWithoutMock(t)
	faults := map[string]string{
		"fail --mode lost":                       "failed lost",
		"fail --mode fallen_off_bus":             "failed lost",
		"fail --mode ecc_uncorrectable --xid 48": "failed row_remap_failed",
		"throttle thermal":                       "degraded overheating",
		"temp 100":                               "degraded overheating",
		"throttle hw_slowdown":                   "degraded hardware_slowdown",
		"throttle power_brake":                   "degraded power_brake",
		"nvlink-error 250":                       "degraded link_errors",
		"sram-ecc 1 --type parity":               "failed device_error",
		"sram-ecc 1 --type secded":               "failed device_error",
		"sram-ecc 500 --type correctable":        "predicted_failure corrected_errors",
		"sram-ecc 5 --threshold-exceeded":        "failed memory_worn",
		"set fabric.state=in_progress":           "degraded fabric_not_ready",
		"set fabric.state=not_started":           "degraded fabric_not_ready",
		"fabric-health degraded_bandwidth":       "degraded fabric_degraded",
		"fabric-health route_recovery":           "degraded fabric_degraded",
		"fabric-health access_timeout_recovery":  "degraded fabric_degraded",
	}
	for condition := range strings.FieldsSeq(`route_unhealthy no_partition insufficient_nvlinks incompatible_gpu_fw
		invalid_location incorrect_sysguid incorrect_chassis_sn gpu_state_invalid`) {
		faults["fabric-health "+condition] = "failed fabric_unhealthy"
	}
	for _, profile := range []string{"h100.yaml", "gb200.yaml"} {
		for fault, want := range faults {
			t.Run(profile+" "+fault, func(t *testing.T) {
				t.Parallel()
				n := startMockNode(t, profile)
				inject := exec.Command(*mockControl, slices.Insert(strings.Fields(fault), 1, "--gpu", n.gpus[1])...)
				inject.Env = n.environment
				output, err := inject.CombinedOutput()
				require.NoError(t, err, "%s", output)

				n.Next(n.gpus[1], 12)
				events := n.Events("device.state")
				require.NotEmpty(t, events)
				last := events[len(events)-1].Attributes
				assert.Equal(t, want, joinWords(last["hw.state"], last["device_health.reason"]))
				assert.Equal(t, "ok", n.Next(n.gpus[0], 1).State())
			})
		}
	}
}
