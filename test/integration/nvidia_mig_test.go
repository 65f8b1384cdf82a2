//go:build linux

package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var mig0, mig1 = nvmltest.MIGUUID(0, 0), nvmltest.MIGUUID(0, 1)

// currentIDs lists the devices in the next few collections. It counts collections by the reports of the device pacingID.
func (r *testReceiver) currentIDs(pacingID string) (ids []string) {
	since := r.Next(pacingID, 2).Time
	r.Next(pacingID, 2)
	return slices.DeleteFunc(r.IDs(), func(id string) bool {
		history := r.History(id)
		return !history[len(history)-1].Time.After(since)
	})
}

func TestMIGInstanceHasItsOwnMemoryAndItsParentsVerdict(t *testing.T) {
	driver, r := startOneH100(t, append(nvmltest.MIG(0, 2), fmt.Sprint(nvmltest.Instance(0, 1), " GetMemoryInfo_v2 1000 960 40 0"), "0 Field/1002/2 25")...)
	d := r.AwaitValue(mig1, "device_health.gpu.activity{sm}", 0.25)
	assertValues(t, d, map[string]float64{
		"device_health.info{cuda,2,1g.10gb,590.48.01,Simulated H100 MIG 1g.10gb," + gpu0 + ",NVIDIA}": 1,
		"hw.gpu.memory.usage": 960, "hw.gpu.memory.limit": 1000, "hw.temperature{core}": 59,
		// The memory factor is 0.5 and the power factor is 0.8. Without utilization, the weights add up to 0.8.
		"device_health.score": 0.913, "device_health.score.factor{power}": 0.8,
	})
	assertAbsent(t, d, "hw.gpu.utilization", "hw.power", "hw.energy", "hw.errors", "device_health.score.factor{utilization}")
	assertAbsent(t, r.Next(gpu0, 1), "hw.gpu.utilization", "device_health.gpu.activity")
	r.AwaitValue(mig0, "device_health.gpu.activity{sm}", 0.95)

	driver.Add("0 GetCurrentClocksEventReasons 80")
	d = r.AwaitState(mig0, "degraded")
	assert.Equal(t, "inspect,power_brake", d.Verdict())
	assertValues(t, d, map[string]float64{"device_health.score": 0.6, "device_health.score.factor{throttling}": 0.5})

	driver.Add("0 * !15")
	d = r.AwaitState(mig1, "failed")
	assert.Equal(t, "offline", d.Status())
	assertAbsent(t, d, "hw.gpu.memory", "hw.temperature")
	for _, event := range r.AwaitEvents("device.state", 2) {
		assert.Equal(t, gpu0, event.Attributes["hw.id"])
	}
}

func TestMIGLayoutChangeIsDetectedWithoutANewProbe(t *testing.T) {
	driver, r := startOneH100(t)
	r.AwaitValue(gpu0, "hw.gpu.utilization{general}", 1)
	probes := telemetrytest.Probes(t, os.Getpid())

	driver.Add(nvmltest.MIG(0, 2)...)
	assert.Equal(t, []string{gpu0, mig0, mig1}, r.currentIDs(gpu0))

	// The driver gives the old handle to the new instance.
	driver.Add("0 GetMigDeviceHandleByIndex/1 !6", fmt.Sprint(nvmltest.Instance(0, 0), " GetUUID MIG-new"))
	assert.Equal(t, []string{gpu0, "MIG-new"}, r.currentIDs(gpu0))

	driver.Add("0 GetMigDeviceHandleByIndex/0 !999")
	assert.Equal(t, []string{gpu0, "MIG-new"}, r.currentIDs(gpu0), "an unknown error must not remove the instance")
	assertAbsent(t, r.Next("MIG-new", 1), "hw.gpu.memory")

	driver.Remove(nvmltest.MIG(0, 2)...)
	r.AwaitValue(gpu0, "hw.gpu.utilization{general}", 1)
	r.AwaitValue(gpu0, "device_health.gpu.activity{sm}", 0.95)
	assert.Equal(t, []string{gpu0}, r.currentIDs(gpu0))
	assert.Equal(t, probes, telemetrytest.Probes(t, os.Getpid()))
	assert.Empty(t, r.Events(""))
}

func TestProcessIsReportedOnlyOnItsMIGInstance(t *testing.T) {
	// A container may have permission to read its instance but not the whole GPU.
	for _, gpuProcesses := range []string{"100:2048", "!4"} {
		nvmltest.New(t, slices.Concat(nvmltest.H100s(1), nvmltest.MIG(0, 2),
			[]string{"0 GetComputeRunningProcesses " + gpuProcesses, fmt.Sprint(nvmltest.Instance(0, 1), " GetComputeRunningProcesses 100:2048")}))
		r := start(t, cudaOnly, "root_path: "+telemetrytest.HostRunning(t, map[int]string{100: podCgroup}))
		assert.Equal(t, map[string]float64{memoryOn(mig1): 2048}, r.Next("process-100", 1).Values)
	}
}

func TestProfilingOmitsUnsupportedAndImplausibleValues(t *testing.T) {
	_, r := startOneH100(t, "0 Field/1003 !3", "0 Field/1005 4294967295", "0 Field/1010 -1")
	d := r.AwaitValue(gpu0, "device_health.gpu.activity{sm}", 0.95)
	assertValues(t, d, map[string]float64{"device_health.gpu.activity{fp64}": 0, "device_health.gpu.activity{fp32}": 0.08})
	assertAbsent(t, d, "device_health.gpu.occupancy", "device_health.gpu.activity{tensor}", "device_health.gpu.activity{dram}")
	assert.Positive(t, d.Values["device_health.rejected_readings"])
}

func TestProfilingRecoversFromATemporaryErrorAtStart(t *testing.T) {
	driver, r := startOneH100(t, "0 GpmQueryDeviceSupport !999", "0 GpmSampleGet !999")
	assertAbsent(t, r.Next(gpu0, 2), "device_health.gpu.activity")
	driver.Remove("0 GpmQueryDeviceSupport !999", "0 GpmSampleGet !999")
	r.AwaitValue(gpu0, "device_health.gpu.activity{sm}", 0.95)
}

func TestNVLinkTrafficComesFromGPMIfLinksHaveNoCounters(t *testing.T) {
	_, r := startOneH100(t, "0 Field/138 !3", "0 Field/139 !3", "0 Field/1060 2000", "0 Field/1061 500")
	d := r.Await(gpu0, func(d telemetrytest.Device) bool { return d.Values["device_health.nvlink.io{transmit}"] > 0 })
	assert.InEpsilon(t, 5*d.Values["hw.gpu.io{transmit}"], d.Values["device_health.nvlink.io{transmit}"], 1e-6)
	assert.InEpsilon(t, 20*d.Values["hw.gpu.io{transmit}"], d.Values["device_health.nvlink.io{receive}"], 1e-6)
}

func TestDevicesAreFilteredByModelUUIDAddressOrIndex(t *testing.T) {
	nvmltest.New(t, slices.Concat(nvmltest.H100s(3), nvmltest.MIG(2, 2), []string{"0 GetName NVIDIA A10", "1 GetName NVIDIA A100-SXM4-80GB"}))
	gpu1, gpu2 := nvmltest.UUID(1), nvmltest.UUID(2)
	instance0, instance1 := nvmltest.MIGUUID(2, 0), nvmltest.MIGUUID(2, 1)
	for filter, want := range map[string][]string{
		"include: [a10]": {gpu0},
		"include: [" + strings.ToUpper(gpu1) + "]":      {gpu1},
		"include: ['00000000:1C:00.0']":                 {gpu2, instance0, instance1},
		"include: [0, '1b:00.0']":                       {gpu0, gpu1},
		"exclude: [H100]":                               {gpu0, gpu1},
		"exclude: [2, A100]":                            {gpu0},
		"include: [H100], exclude: [" + instance0 + "]": {gpu2, instance1},
	} {
		r := start(t, cudaOnly, "devices: {"+filter+"}")
		r.Next(want[0], 2)
		assert.Equal(t, want, r.IDs(), filter)
		assert.Empty(t, r.warnings(), filter)
		r.stop()
	}

	r := start(t, cudaOnly, "devices: {include: [A10, V100]}")
	r.Next(gpu0, 2)
	assert.Equal(t, []string{"An entry of devices::include matches no device on this host: V100"}, r.warnings())

	for filter, problem := range map[string]string{"include: [MIG-1]": "include the GPU", "exclude: [' ']": "names no device"} {
		_, err := loadConfig(t, "devices: {"+filter+"}")
		assert.ErrorContains(t, err, problem)
	}
}

func TestExcludedGPUIsNotReadAndHasNoErrorEvents(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	r := start(t, cudaOnly, "devices: {exclude: [1]}")
	r.Next(gpu0, 2)
	driver.Add("1 * !crash", "1 Xid 48", "0 Xid 13")
	r.AwaitEvents("device.error", 1)
	r.Next(gpu0, 5)
	if events := r.Events(""); assert.Len(t, events, 1) {
		assert.Equal(t, gpu0, events[0].Attributes["hw.id"])
	}
}

func TestGPUThatFailsBeforeItIsIdentifiedIsNotFilteredOut(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(2), "1 GetHandleByIndex !15"))
	start(t, cudaOnly, "devices: {include: [H100]}").AwaitState("nvidia-1", "failed")
}

func TestLinksDisabledByMIGAreNotAFault(t *testing.T) {
	driver, r := startOneH100(t)
	r.AwaitValue(gpu0, "device_health.nvlink.links{up}", 18)
	driver.Add(nvmltest.MIG(0, 1)...)
	r.Next(mig0, 1)
	driver.Add("0 Field/165/0-17 0")
	d := r.Next(gpu0, 3)
	assert.Equal(t, "ok", d.State())
	assertAbsent(t, d, "device_health.nvlink")
}

func TestLinksThatGoDownWhenAPeerEntersMIGAreNotAFault(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	r := start(t, cudaOnly)
	peer := nvmltest.UUID(1)
	const (
		up                 = "device_health.nvlink.links{up}"
		linksToMIGPeerDown = "1 Field/165/0-5 0"
		oneLinkFailed      = "1 Field/165/17 0"
	)
	verdictWithLinksUp := func(links float64) string {
		r.AwaitValue(peer, up, links)
		return r.Next(peer, 5).Verdict()
	}
	healthy := verdictWithLinksUp(18)

	driver.Add(append(nvmltest.MIG(0, 0), linksToMIGPeerDown)...)
	assert.Equal(t, healthy, verdictWithLinksUp(12))
	driver.Add(oneLinkFailed)
	assert.Equal(t, "inspect,nvlink_down", verdictWithLinksUp(11), "a link that goes down at another time must be a fault")
	driver.Remove(append(nvmltest.MIG(0, 0), linksToMIGPeerDown)...)
	assert.Equal(t, "inspect,nvlink_down", verdictWithLinksUp(17), "leaving MIG mode must not clear the fault")
	driver.Add(append(nvmltest.MIG(0, 0), linksToMIGPeerDown)...)
	assert.Equal(t, "inspect,nvlink_down", verdictWithLinksUp(11), "entering MIG mode must not clear the fault")
	driver.Remove(oneLinkFailed)
	assert.Equal(t, healthy, verdictWithLinksUp(12))

	driver.Remove(nvmltest.MIG(0, 0)...)
	assert.Equal(t, "inspect,nvlink_down", r.AwaitState(peer, "degraded").Verdict(), "links that stay down after MIG mode ends must be a fault")
}
