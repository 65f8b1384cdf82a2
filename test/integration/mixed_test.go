//go:build linux && cgo

package integration

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	cl "github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/opencltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const (
	nvidiaID     = "GPU-6f1d3c52-0b7e-4a19-8c40-52c8e7d3b6f1"
	openCLOnlyID = "0000:c1:00.0"
)

// mixedHost has an NVIDIA and an AMD GPU, the CPU, and one device that only OpenCL reports. OpenCL lists all four.
type mixedHost struct {
	*testReceiver
	nvml   *nvmltest.TestDriver
	openCL *cl.Library
	sysfs  *sysfs
}

func startMixedHost(t *testing.T, nvml []string, layers ...string) *mixedHost {
	h := &mixedHost{nvml: nvmltest.New(t, append(append(nvmltest.H100s(1), "0 GetUUID "+nvidiaID), nvml...)), sysfs: newSysfs(t)}
	h.openCL = cl.New(t, cl.With(cl.NVIDIA("H100", nvidiaID), cl.GPU("AMD", "gfx1100").At(firstCard), cl.CPU("host"), cl.GPU("Other", "Accelerator").At(openCLOnlyID)))
	h.sysfs.addCard(0, firstCard, "amdgpu", radeonFiles)
	telemetrytest.Tree(t, h.sysfs.root, map[string]string{"proc/meminfo": "MemTotal: 1000 kB\nMemFree: 900 kB\nMemAvailable: 900 kB\n"})
	h.testReceiver = start(t, append([]string{"backends: {cuda: , drm: , cpu: {self: false}, opencl: {interval: 200ms}}", "root_path: " + h.sysfs.root}, layers...)...)
	return h
}

func TestMixedHostReportsEachDeviceOnce(t *testing.T) {
	// OpenCL responds first. Its devices must not be reported until NVML has listed its own.
	h := startMixedHost(t, []string{"- Init !delay 400"})
	for id, backend := range map[string]string{nvidiaID: "cuda", firstCard: "drm", "cpu": "cpu", openCLOnlyID: "opencl"} {
		h.AwaitValue(id, "device_health.opencl.compute_units", 40)
		for _, d := range h.History(id) {
			for series := range d.Values {
				if info, ok := strings.CutPrefix(series, "device_health.info{"); ok {
					assert.True(t, strings.HasPrefix(info, backend), "%s has %s", id, series)
				}
			}
		}
	}
	assert.Equal(t, []string{firstCard, openCLOnlyID, nvidiaID, "cpu"}, h.IDs())
	assertValues(t, h.Next(nvidiaID, 1), map[string]float64{"hw.gpu.memory.limit": 80 << 30, openCLMemory: 8 << 30, "device_health.score": 0.94})
	assert.Empty(t, h.Events(""))
}

func TestFailureOfOneBackendDoesNotAffectTheOthers(t *testing.T) {
	expectedSeries := map[string]string{nvidiaID: "hw.temperature{core}", firstCard: "hw.temperature{core}", "cpu": "system.memory.limit", openCLOnlyID: openCLMemory}
	for failingID, fail := range map[string]func(*mixedHost){
		nvidiaID:     func(h *mixedHost) { h.nvml.Add("0 * !hang") },
		firstCard:    func(h *mixedHost) { h.sysfs.block(amdHwmon + "temp1_input") },
		openCLOnlyID: func(h *mixedHost) { h.openCL.Fail(cl.Crash) },
	} {
		t.Run(failingID, func(t *testing.T) {
			h := startMixedHost(t, nil, hangTimeout)
			for id := range expectedSeries {
				h.AwaitState(id, "ok")
			}
			fail(h)
			h.Await(failingID, func(d telemetrytest.Device) bool { return d.State() != "ok" })
			for id, series := range expectedSeries {
				if d := h.Next(id, 3); id == failingID {
					assertAbsent(t, d, series, "device_health.opencl")
				} else {
					assert.Contains(t, d.Values, series, id)
					assert.Equal(t, "ok", d.State(), id)
				}
			}
			assert.Len(t, h.IDs(), len(expectedSeries))
			for _, event := range h.Events("device.state") {
				assert.Equal(t, failingID, event.Attributes["hw.id"])
			}
		})
	}
}

func TestExcludedDeviceIsNotReportedThroughOpenCL(t *testing.T) {
	h := startMixedHost(t, nil, "devices: {exclude: [0, '03:00.0']}")
	h.Next(openCLOnlyID, 5)
	assert.Equal(t, []string{openCLOnlyID, "cpu"}, h.IDs())
}

func TestDRMAllocationsAreReportedUntilTheKubeletHangs(t *testing.T) {
	const second = "0000:04:00.0"
	// The path of t.TempDir is too long for the kubelet's unix socket.
	host := newSysfsIn(t, telemetrytest.HostRunning(t, nil))
	host.addCard(0, firstCard, "amdgpu", radeonFiles)
	host.addCard(1, second, "amdgpu", radeonFiles)
	kubelet := startKubelet(t, host.root)
	kubelet.Allocate(map[string][]string{"ml/address/main": {firstCard}, "ml/node/main": {"card1-3"}})
	r := start(t, "backends: {drm: }", "root_path: "+host.root, hangTimeout)
	for id, want := range map[string]string{firstCard: "main,ml,address", second: "main,ml,node"} {
		assert.Equal(t, []string{want}, allocationsOf(r.Await(id, func(d telemetrytest.Device) bool { return len(allocationsOf(d)) > 0 })))
	}

	kubelet.Stop()
	hungKubelet, err := net.Listen("unix", filepath.Join(host.root, "var/lib/kubelet/pod-resources/kubelet.sock"))
	require.NoError(t, err)
	defer hungKubelet.Close()
	connection, err := hungKubelet.Accept()
	require.NoError(t, err)
	defer connection.Close()
	r.AwaitValue(telemetrytest.Host, "device_health.backend.up{kubelet}", 0)
	d := r.Next(firstCard, 3)
	assert.Empty(t, allocationsOf(d))
	assert.Equal(t, "ok", d.State())
}
