//go:build linux

package guest

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

// pcieDevices stand for three GPUs and a disk. GPU 1 and the disk share a switch. Only GPU 2 has a driver that can recover.
var pcieDevices = []string{
	"pcie-root-port,id=root0,chassis=1,addr=10", "virtio-rng-pci,id=gpu0,bus=root0,aer=on",
	"pcie-root-port,id=root1,chassis=2,addr=11", "x3130-upstream,id=switch,bus=root1",
	"xio3130-downstream,id=port1,bus=switch,chassis=3", "virtio-rng-pci,id=gpu1,bus=port1,aer=on",
	"xio3130-downstream,id=diskport,bus=switch,chassis=4", "virtio-rng-pci,id=disk,bus=diskport,aer=on",
	"pcie-root-port,id=root2,chassis=5,addr=12", "nvme,id=gpu2,bus=root2,serial=1",
}

// The buses that the firmware gives to those devices.
const gpu0Bus, gpu1Bus, diskBus, gpu2Bus = 1, 4, 5, 6

const (
	asRoot = ""
	// asUser cannot read the kernel log.
	asUser = "setpriv --reuid 1000 --regid 1000 --clear-groups"
)

// bootWithGPUs has the stand-in NVML report GPUs at the addresses of the emulated devices.
func bootWithGPUs(t *testing.T) *machine {
	var arguments []string
	for _, d := range pcieDevices {
		arguments = append(arguments, "-device", d)
	}
	m := boot(t, arguments...)
	library, err := nvmltest.Compile()
	require.NoError(t, err)
	driver := nvmltest.Driver{Dir: m.share}
	require.NoError(t, driver.Install(library))
	require.NoError(t, driver.Add(nvmltest.H100s(3)...))
	for gpu, bus := range []int{gpu0Bus, gpu1Bus, gpu2Bus} {
		require.NoError(t, driver.Add(fmt.Sprintf("%d GetPciInfo 0:%x:0", gpu, bus)))
	}
	m.run("chmod -R a+rX /share")
	return m
}

// injectCorrected causes bad packets. QEMU does not deliver corrected errors, so the guest's kernel injects them.
func (m *machine) injectCorrected(bus byte, count int) {
	// The kernel's struct aer_error_inj has the bus first, and the status of corrected errors from byte 8.
	const badTLP = 1 << 6
	request := make([]byte, 32)
	request[0] = bus
	binary.LittleEndian.PutUint32(request[8:], badTLP)
	m.write("error", string(request))
	// The kernel would merge an error with one that it has not handled yet. The module hides real errors while it is loaded.
	m.run(fmt.Sprintf(`modprobe aer_inject
		count() { { read first; read bad_packets; } </sys/bus/pci/devices/0000:%02x:00.0/aer_dev_correctable; }
		for i in $(seq %d); do
			count; before=$bad_packets
			cat /share/error >/dev/aer_inject
			while [ "$bad_packets" = "$before" ]; do sleep 0.01; count; done
		done
		rmmod aer_inject`, bus, count))
}

// injectFatal causes an error of the data link protocol, and waits until the kernel has tried to recover.
func (m *machine) injectFatal(id string) {
	const recoveries = "dmesg | grep -c 'device recovery' || true"
	before := strings.TrimSpace(m.run(recoveries))
	require.Contains(m.t, m.command("pcie_aer_inject_error "+id+" DLP"), "OK")
	m.run(fmt.Sprintf("while [ $(%s) = %s ]; do sleep 0.1; done", recoveries, before))
}

func verdictAndErrors(s *device.Snapshot) string { return fmt.Sprint(verdict(s), " ", s.ErrorCount) }

func TestHardwareFaults(t *testing.T) {
	m := bootWithGPUs(t)
	m.copyExecutables()
	m.step("Soft-RoCE port", testSoftRoCEPort)
	m.step("PCIe errors in the kernel log", testPCIeErrorsInTheKernelLog)
}

func testPCIeErrorsInTheKernelLog(m *machine) {
	m.startCollector("")
	m.await(device.KindGPU, verdictAndErrors, "ok 0", "ok 0", "ok 0")

	m.injectCorrected(diskBus, 2)
	m.injectFatal("disk")
	m.injectCorrected(gpu1Bus, 3)
	m.injectFatal("root2")
	m.await(device.KindGPU, verdictAndErrors, "ok 0", "ok 3", "ok 1")
	assert.Regexp(m.t, "^fit", m.directCheck(asRoot, ""))

	m.injectCorrected(gpu1Bus, 97)
	m.injectFatal("gpu0")
	m.await(device.KindGPU, verdictAndErrors, "failed pcie_recovery_failed 1", "predicted_failure corrected_errors 100", "ok 1")
	assert.Regexp(m.t, "^unfit: GPU 0 .*pcie_recovery_failed", m.directCheck(asRoot, ""))

	m.run(cli + "clear 1" + viaSocket)
	m.run("echo 1 >/sys/bus/pci/devices/0000:01:00.0/remove; echo 1 >/sys/bus/pci/rescan")
	m.await(device.KindGPU, verdict, "ok", "ok", "ok")
	assert.Regexp(m.t, "^fit", m.directCheck(asRoot, ""))
}

// This needs its own boot, because the kernel keeps its counts of errors.
func TestPCIeErrorsWithoutTheKernelLog(t *testing.T) {
	const noLog = "kernel_log: {enabled: false}"
	m := bootWithGPUs(t)
	m.copyExecutables()
	m.startCollector(noLog)
	m.await(device.KindGPU, verdict, "ok", "ok", "ok")

	m.injectFatal("disk")
	m.injectCorrected(gpu1Bus, 100)
	m.await(device.KindGPU, verdict, "ok", "predicted_failure corrected_errors", "ok")
	assert.Regexp(t, "^fit", m.directCheck(asUser, ""))

	m.injectFatal("gpu0")
	m.injectFatal("port1")
	m.await(device.KindGPU, verdict, "failed pcie_fatal", "failed pcie_fatal", "ok")
	assert.Regexp(t, "^unfit: GPU 0 .*pcie_fatal", m.directCheck(asUser, "--device 0"))

	m.run(cli + "clear 0" + viaSocket)
	m.startCollector(noLog)
	m.injectFatal("root2")
	m.await(device.KindGPU, verdict, "ok", "failed pcie_fatal", "failed pcie_fatal")
}
