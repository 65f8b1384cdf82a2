//go:build linux && cgo

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// startAfter starts a receiver on a host whose kernel log already has some lines.
// It returns a function that logs more lines.
func (s *sysfs) startAfter(lines []string, layers ...string) (*testReceiver, func(...string)) {
	kmsg, err := os.Create(filepath.Join(s.root, "kmsg"))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { kmsg.Close() })
	sequence := 0
	log := func(lines ...string) {
		for _, line := range lines {
			sequence++
			fmt.Fprintf(kmsg, "3,%d,2000000,-;%s\n", sequence, line)
		}
	}
	log(lines...)
	settings := fmt.Sprintf("{root_path: %s, kernel_log: {enabled: true, path: %s}, health: {limits: {boot_grace: 0s}}}", s.root, kmsg.Name())
	return start(s.t, append([]string{cudaOnly, settings}, layers...)...), log
}

func TestFaultsThatNVMLShowsHaveTheirVerdictsFromTheStart(t *testing.T) {
	const blackwell = "* Field/220/0-17 4095"
	faults := []struct {
		want  string
		lines []string
	}{
		{"inspect,fabric_not_ready", []string{"GetGpuFabricInfo 2 0 0 0"}},
		{"inspect,fabric_unhealthy", []string{"GetGpuFabricInfo 3 0 19a 2"}},
		{"inspect,fabric_degraded", []string{"GetGpuFabricInfo 3 0 1a9", "GetGpuFabricInfo/3 !25"}},
		{"inspect,fabric_unhealthy", []string{"GetGpuFabricInfo !25", "GetGpuFabricInfo/1 3 999"}},
		{"inspect,memory_worn", []string{"GetSramEccErrorStatus 1"}},
		{"inspect,memory_worn", []string{"GetUnrepairableMemoryFlag_v1 1"}},
		{"inspect,memory_worn", []string{"GetRepairStatus 0 1"}},
		{"reset_device,device_error", []string{"Field/4 5"}},
		{"reset_device,device_error", []string{"GetSramEccErrorStatus 0 1"}},
		{"inspect,overheating", []string{"GetTemperature 87", "Field/82 98", "GetCurrentClocksEventReasons 20", "GetClockInfo/0 345"}},
		{"inspect,overheating", []string{"Field/82 98", "Field/195 95"}},
		{"inspect,nvlink_down", []string{"Field/165/0-17 0"}},
		{"inspect,nvlink_down", []string{"Field/165/3 3"}},
		// 3e-11
		{"inspect,link_errors", []string{"Field/220/7 779"}},
		{"none,unresponsive", []string{"GetTemperature !999", "Field/185 !10", "GetClockInfo !999"}},
		{"", []string{"GetGpuFabricInfo 0 0 0 0", "Field/165/2 2", "Field/185 !999"}},
	}
	scenario := append(nvmltest.H100s(len(faults)), blackwell)
	for index, fault := range faults {
		for _, line := range fault.lines {
			scenario = append(scenario, fmt.Sprint(index, " ", line))
		}
	}
	nvmltest.New(t, scenario)
	r, _ := newSysfs(t).startAfter(nil)
	healthy := r.Next(nvmltest.UUID(len(faults)-1), 5)
	assertValues(t, healthy, map[string]float64{"device_health.nvlink.bit_error_rate{effective}": 0, "device_health.nvlink.links{up}": 18})
	for index, fault := range faults {
		assert.Equal(t, fault.want, r.Next(nvmltest.UUID(index), 1).Verdict(), "%q", fault.lines)
	}
}

func TestLinksThatEndAtGPUsExcuseAGPUWithNone(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(3), "* Field/147 !3", "* GetNvLinkRemoteDeviceType 0", "2 Field/165/0-17 0"))
	r, _ := newSysfs(t).startAfter(nil)
	assert.Equal(t, "ok", r.Next(nvmltest.UUID(2), 6).State())
}

func TestEventsBesidesXidsAreReceived(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(3))
	r := start(t, cudaOnly, "collection_interval: 1h")
	r.awaitLatest(t, nvmltest.UUID(2), func(d telemetrytest.Device) bool { return d.State() == "ok" })

	driver.Add("2 Field/230 2", "2 Xid 0 1 8000")
	r.AwaitEvents("device.state", 1)
	driver.Add("0 Xid 119 1 4000", "1 Xid 0 1 4000")
	r.AwaitEvents("device.state", 3)
	assert.Equal(t, []string{"2 failed reboot_required", "0 failed device_error", "1 failed device_error"}, r.stateChanges())
	var codes []string
	for _, e := range r.Events("device.error") {
		codes = append(codes, e.Attributes["device_health.error.code"])
	}
	assert.Equal(t, []string{"119", "gpu_unavailable", "gpu_unavailable"}, codes)
}

const rebootRequest = "NVRM: Xid (PCI:0000:1a:00): 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"

func TestRecoveryActionInTheKernelLogHoldsUntilNVMLAnswers(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(1))
	r, log := newSysfs(t).startAfter(nil)
	r.Next(gpu0, 1)
	driver.Add("0 * !10")
	r.AwaitState(gpu0, "degraded")
	log(rebootRequest)
	assert.Equal(t, "reboot_node,reboot_required", r.AwaitState(gpu0, "failed").Verdict())
	driver.Remove("0 * !10")
	r.AwaitState(gpu0, "ok")
}

func TestXidFromBeforeTheStartHoldsOnlyForAGPUThatDoesNotAnswer(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(2), "0 GetTemperature !10", "0 Field/185 !10", "0 GetClockInfo !10"))
	r, _ := newSysfs(t).startAfter([]string{
		"NVRM: Xid (PCI:0000:1a:00): 119, Timeout", "NVRM: Xid (PCI:0000:1b:00): 119, Timeout", "NVRM: Xid (PCI:0000:2b:00): 79, GPU has fallen off the bus.",
	})
	r.AwaitState("0000:2b:00.0", "failed")
	assert.Equal(t, "reset_device,device_error", r.AwaitState(gpu0, "failed").Verdict())
	assert.Equal(t, "ok", r.Next(nvmltest.UUID(1), 2).State())
}

func TestNVSwitches(t *testing.T) {
	const onBus, onlyLogged, ofGuest = "0000:07:00.0", "0000:08:00.0", "0000:09:00.0"
	sxid := func(address, severity string) string {
		return "nvidia-nvswitch0: SXid (PCI:" + address + "): 20034, " + severity + ", Link 30 LTSSM Fault Up"
	}
	nvmltest.New(t, nvmltest.H100s(1))
	s := newSysfs(t)
	for _, address := range []string{onBus, ofGuest} {
		s.write(address, map[string]string{"vendor": "0x10de", "class": "0x068000"})
	}
	require.NoError(t, os.Symlink("../../drivers/vfio-pci", s.file(ofGuest, "driver")))
	r, log := s.startAfter([]string{sxid(onlyLogged, "Fatal")})

	assert.Equal(t, "reset_device,device_error", r.AwaitState(onlyLogged, "failed").Verdict())
	assertValues(t, r.Next(onBus, 1), map[string]float64{"hw.status{ok,network}": 1, "device_health.score": 1})
	log(sxid(onBus, "Non-fatal"))
	assert.Equal(t, "ok", r.AwaitValue(onBus, "hw.errors{driver,network}", 1).State())
	require.NoError(t, os.RemoveAll(s.file(onBus, "")))
	assert.Equal(t, "inspect,vanished", r.AwaitState(onBus, "failed").Verdict())
	assert.Equal(t, []string{onBus, onlyLogged, gpu0}, r.IDs())
}
