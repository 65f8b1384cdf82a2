//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestDirectCheckFailsACardThatItsDriverCouldNotStart(t *testing.T) {
	library, err := nvmltest.Compile()
	require.NoError(t, err)
	const address = "0000:3b:00.0"
	const initFailed = "NVRM: GPU " + address + ": RmInitAdapter failed! (0x62:0x40:1860)"
	for name, c := range map[string]struct {
		vendor, driver, line string
		// nvml is nil on a host without NVIDIA's library.
		nvml []string
	}{
		"amdgpu":                {vendor: "0x1002", line: "amdgpu " + address + ": amdgpu: Fatal error during GPU init"},
		"i915":                  {vendor: "0x8086", line: "i915: probe of " + address + " failed with error -5"},
		"nvidia's probe":        {vendor: "0x10de", line: "nvidia " + address + ": probe with driver nvidia failed with error -1", nvml: []string{"- Init !9"}},
		"NVIDIA's only GPU":     {vendor: "0x10de", driver: "nvidia", line: initFailed, nvml: nvmltest.H100s(0)},
		"with no address":       {vendor: "0x10de", driver: "nvidia", line: "NVRM: RmInitAdapter failed! (0x26:0xffff:1127)", nvml: nvmltest.H100s(0)},
		"one of NVIDIA's three": {vendor: "0x10de", driver: "nvidia", line: initFailed, nvml: nvmltest.H100s(2)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			card := filepath.Join("sys/bus/pci/devices", address)
			telemetrytest.Tree(t, s.dir, map[string]string{
				"dev/kmsg": "3,7,1000,-;" + c.line + "\n", "sys/class/drm/version": "", card + "/vendor": c.vendor, card + "/class": "0x030000",
				"proc/driver/nvidia/gpus/" + address + "/information": "Device Minor: 2\n", "dev/nvidia2": "",
			})
			if c.driver != "" {
				require.NoError(t, os.Symlink("../../drivers/"+c.driver, s.path(card+"/driver")))
			}
			if c.nvml != nil {
				driver := &nvmltest.Driver{Dir: s.dir}
				require.NoError(t, driver.Install(library))
				require.NoError(t, driver.Add(c.nvml...))
			}
			command := s.cli(strings.Fields("check --local --root-path " + s.dir)...)
			command.Env = append(command.Env, "LD_LIBRARY_PATH="+s.dir)
			output, _ := command.CombinedOutput()
			assert.Equal(t, 1, command.ProcessState.ExitCode())
			assert.Regexp(t, address+`.* is failed: .*Driver could not start the device`, string(output))
		})
	}
}

func TestDirectCheckGivesEarlierErrorsToAGPUThatCannotBeIdentified(t *testing.T) {
	library, err := nvmltest.Compile()
	require.NoError(t, err)
	const address = "0000:1a:00.0"
	const timedOut = "NVRM: Xid (PCI:0000:1a:00): 119, Timeout after 6s of waiting for RPC response from GPU0 GSP!"
	for name, c := range map[string]struct {
		gpus               int
		answer, line, want string
	}{
		"the only GPU is lost":       {1, "!999", "NVRM: Xid (PCI:0000:1a:00): 79, GPU has fallen off the bus.", "is failed: Xid 79"},
		"the only GPU did not start": {1, "!999", "NVRM: GPU " + address + ": RmInitAdapter failed! (0x62:0x40:1860)", "is failed: .*could not start"},
		"one of two timed out":       {2, "!999", timedOut, "is failed: Xid 119"},
		"no error was logged":        {1, "!999", "Linux version 6.8.0", "^unknown"},
		"the GPU is hidden":          {2, "!4", timedOut, "^fit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			card := filepath.Join("sys/bus/pci/devices", address)
			telemetrytest.Tree(t, s.dir, map[string]string{
				"dev/kmsg": "3,7,1000,-;" + c.line + "\n", "sys/class/drm/version": "", card + "/vendor": "0x10de", card + "/class": "0x030000",
				"proc/driver/nvidia/gpus/" + address + "/information": "Device Minor: 0\n", "dev/nvidia0": "",
			})
			require.NoError(t, os.Symlink("../../drivers/nvidia", s.path(card+"/driver")))
			driver := &nvmltest.Driver{Dir: s.dir}
			require.NoError(t, driver.Install(library))
			require.NoError(t, driver.Add(append(nvmltest.H100s(c.gpus), "0 * "+c.answer)...))
			command := s.cli(strings.Fields("check --local --root-path " + s.dir)...)
			command.Env = append(command.Env, "LD_LIBRARY_PATH="+s.dir)
			output, _ := command.CombinedOutput()
			assert.Regexp(t, c.want, string(output))
		})
	}
}
