//go:build linux

package rdma

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/backendtest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/captures"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/rdmatest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestPortHasTheKernelsValuesAndOldTotalsAreNoFault(t *testing.T) {
	withCards(t, 9, func(t *testing.T, n *node) {
		n.Set(1, "counters/link_downed", "255", "counters/excessive_buffer_overrun_errors", "15", "counters/port_rcv_data", "4294967295",
			"counters/symbol_error", "N/A (no PMA)", "counters/link_error_recovery", "", "counters/port_rcv_errors", "NaN", "rate", "2.5 Gb/sec (1X SDR)", "link_layer", "Ethernet")
		n.start()
		n.after(10)
		assert.Equal(t, device.Identity{
			ID: "rdma-0000:80:00.0-1", Kind: device.KindPort, Backend: device.BackendRDMA, Name: "mlx5_0:1",
			PCIAddress: "0000:80:00.0", Index: -1, Model: "MT4129 BOARD_A", LinkLayer: "InfiniBand",
		}, n.port(0).Identity)
		want := map[device.Sensor]float64{
			device.PortActive: 1, device.PortLinkUp: 1, device.PortRate: 50e9, device.PortTransmit: 20e9, device.PortReceive: 24e9,
			device.PortTransmitPackets: 70, device.PortReceivePackets: 80, device.PortSymbolErrors: 1000, device.PortRecoveries: 20, device.PortLinkDowns: 30,
			device.PortReceiveErrors: 4, device.PortIntegrityErrors: 5, device.PortBufferOverruns: 6, device.PortTransmitDiscards: 7,
		}
		assert.Equal(t, want, valuesOf(n.port(0).Readings))
		for _, unreadable := range []device.Sensor{
			device.PortLinkDowns, device.PortBufferOverruns, device.PortReceive, device.PortSymbolErrors, device.PortRecoveries, device.PortReceiveErrors,
		} {
			delete(want, unreadable)
		}
		want[device.PortRate] = 312.5e6
		assert.Equal(t, want, valuesOf(n.port(1).Readings))
		assert.Empty(t, n.takeEvents())
	})
}

func TestCaptureOfAnH100Host(t *testing.T) {
	capture := captures.Path(t, "infiniband/h100")
	withCards(t, 0, func(t *testing.T, n *node) {
		require.NoError(t, os.CopyFS(n.Path(), os.DirFS(capture)))
		n.start()
		ports := n.after(10).Latest().Snapshots
		assert.Len(t, ports, 9)
		for _, port := range ports {
			assert.Equal(t, "ok", describe(port.Fault), port.ID)
		}
		assert.Equal(t, map[device.Sensor]float64{
			device.PortActive: 1, device.PortLinkUp: 1, device.PortRate: 50e9, device.PortTransmit: 4 * 230442669431839, device.PortReceive: 4 * 205128687774249,
			device.PortTransmitPackets: 315487941081, device.PortReceivePackets: 317548853677, device.PortSymbolErrors: 0, device.PortRecoveries: 0,
			device.PortReceiveErrors: 14, device.PortIntegrityErrors: 0, device.PortTransmitDiscards: 0,
		}, valuesOf(n.find("rdma-mlx5_1-1").Readings))
		assert.Empty(t, n.takeEvents())
	})
}

func TestSoftRoCEAndEFAHaveOnlyTheirOwnCounters(t *testing.T) {
	withCards(t, 0, func(t *testing.T, n *node) {
		telemetrytest.Tree(t, n.Path("rxe0/ports/1"), map[string]string{"state": "4: ACTIVE\n", "hw_counters/sent_pkts": "1\n", "hw_counters/rcvd_pkts": "2\n"})
		telemetrytest.Tree(t, n.Path("efa_0/ports/1"), map[string]string{
			"state": "4: ACTIVE\n", "hw_counters/tx_pkts": "1\n", "hw_counters/rx_pkts": "2\n", "hw_counters/tx_bytes": "3\n", "hw_counters/rx_bytes": "4\n",
		})
		n.start()
		want := map[device.Sensor]float64{device.PortActive: 1, device.PortLinkUp: 1, device.PortTransmitPackets: 1, device.PortReceivePackets: 2}
		assert.Equal(t, want, valuesOf(n.find("rdma-rxe0-1").Readings))
		want[device.PortTransmit], want[device.PortReceive] = 3, 4
		assert.Equal(t, want, valuesOf(n.find("efa_0:1").Readings))
		assert.Empty(t, n.takeEvents())
	})
}

func TestWhichPortsAreReported(t *testing.T) {
	withCards(t, 12, func(t *testing.T, n *node) {
		n.start()
		require.NoError(t, os.Symlink("../"+rdmatest.Address(0), n.Path("mlx5_2/device/physfn")))
		telemetrytest.Tree(t, n.Path(), map[string]string{"mlx5_3/device/sfnum": "1\n", "mlx5_0/ports/2/state": "4: ACTIVE\n", "smi0/ports/1/state": "4: ACTIVE\n"})
		require.NoError(t, os.Symlink(n.Path("mlx5_0/device"), n.Path("smi0/device")))
		n.filter.Exclude = []inventory.Selector{"mlx5_1", "mlx5_4:1", inventory.Selector(rdmatest.ID(5)), inventory.Selector(rdmatest.Address(6))}
		n.removeCard(5)
		n.start()
		var ids []string
		for _, port := range n.after(5).Latest().Snapshots {
			ids = append(ids, port.ID)
		}
		assert.ElementsMatch(t, []string{
			rdmatest.ID(0), "rdma-0000:80:00.0-2", "rdma-smi0-1", rdmatest.ID(7), rdmatest.ID(8), rdmatest.ID(9), rdmatest.ID(10), rdmatest.ID(11),
		}, ids)
	})
}

func TestPortsThatStandForVirtualFunctionsAreNotReported(t *testing.T) {
	withCards(t, 1, func(t *testing.T, n *node) {
		n.Set(0, "link_layer", "Ethernet", "../2/state", "4: ACTIVE", "../10/state", "4: ACTIVE")
		n.start()
		assert.Len(t, n.Latest().Snapshots, 1)
		assert.Equal(t, "ok", n.verdict(0))
	})
}

func TestNearestGPU(t *testing.T) {
	withCards(t, 3, func(t *testing.T, n *node) {
		n.AddPCIDevice(0, "0000:10:00.0", "0x1a03", "0x030000")
		n.AddPCIDevice(0, "0000:11:00.0", "0x10de", "0x030200")
		n.AddPCIDevice(1, "0000:12:00.0", "0x1002", "0x120000")
		n.start()
		assert.Equal(t, "0000:11:00.0", n.port(0).NearestGPU)
		assert.Equal(t, "0000:12:00.0", n.port(1).NearestGPU)
		assert.Equal(t, "0000:11:00.0", n.port(2).NearestGPU, "they share only the host bridge")
	})
	assert.Empty(t, nearestGPU("/sys/devices/pci0000:80/0000:80:01.0", []string{"/sys/devices/pci0000:00/0000:00:01.0"}))
}

func TestUnreadableStateIsUnknown(t *testing.T) {
	withCards(t, 2, func(t *testing.T, n *node) {
		n.start()
		require.NoError(t, os.Remove(n.PortFile(0, "state")))
		assert.Equal(t, "unknown not_read", n.after(10).verdict(0))
		assert.Equal(t, "ok", n.verdict(1))
	})
}

func TestOpenFileIsReadAgainFromItsStart(t *testing.T) {
	// Like a file in sysfs, this one changes although its times do not.
	file := openFile{path: "/proc/sys/kernel/random/uuid"}
	first, err := file.read()
	require.NoError(t, err)
	first, opened := slices.Clone(first), file.file
	second, err := file.read()
	require.NoError(t, err)
	assert.Len(t, second, len(first))
	assert.NotEqual(t, first, second)
	assert.Same(t, opened, file.file)
}

// refuse makes reads of a port's file fail with EINVAL.
func (n *node) refuse(card int, name string) {
	// The kernel has no read function for this file. Only root can open it for reading.
	const writeOnly = "/proc/self/clear_refs"
	if _, err := os.ReadFile(writeOnly); !errors.Is(err, syscall.EINVAL) {
		n.Skip("needs root, for a file that answers EINVAL")
	}
	require.NoError(n, os.Remove(n.PortFile(card, name)))
	require.NoError(n, os.Symlink(writeOnly, n.PortFile(card, name)))
}

func TestFilesThatTheFirmwareRefusesAreNotReadAgain(t *testing.T) {
	withCards(t, 4, func(t *testing.T, n *node) {
		const first, later = "counters/symbol_error", "counters/link_downed"
		n.refuse(0, first)
		n.refuse(1, later)
		n.refuse(2, "state")
		n.start()
		n.refuse(3, first)
		n.after(1)
		for card := range 4 {
			n.Set(card, first, "1", later, "1", "state", "4: ACTIVE")
		}
		n.after(1)
		assert.Equal(t, map[device.Sensor]float64{device.PortActive: 1, device.PortLinkUp: 1, device.PortRate: 50e9}, valuesOf(n.port(0).Readings))
		assert.Len(t, n.port(1).Readings, 13)
		assert.Equal(t, "not reported", n.verdict(2))
		assert.Len(t, n.port(3).Readings, 14, "a file that has answered before is read again")
		assert.Empty(t, n.takeEvents())
	})
}

// BenchmarkNoRDMA measures what a host with no RDMA card pays at each collection.
func BenchmarkNoRDMA(b *testing.B) {
	backendtest.BenchmarkReads(b, &Description, New(Config{}, backend.Settings{Root: host.Root(b.TempDir())}))
}
