//go:build linux

package rdma

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/rdmatest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestPortIsFailedAfterThreeReadsDownAndRecovers(t *testing.T) {
	withCards(t, 2, func(t *testing.T, n *node) {
		n.start()
		n.SetDown(0)
		assert.Equal(t, "ok", n.after(2).verdict(0))
		assert.Equal(t, "failed port_down", n.after(1).verdict(0))
		assert.Equal(t, "Port down: it has no link: check the cable and the switch", n.port(0).Message)
		assert.NotContains(t, valuesOf(n.port(0).Readings), device.PortRate)
		n.start()
		assert.Equal(t, "failed port_down", n.verdict(0), "a restart of the collector fixes nothing")
		n.SetActive(0)
		n.after(1)
		assert.Equal(t, []string{rdmatest.ID(0) + " failed port_down", rdmatest.ID(0) + " ok"}, n.takeEvents())
	})
}

func TestPortThatWasNeverUpIsOnlyNamedInTheBackendsDetail(t *testing.T) {
	withCards(t, 1, func(t *testing.T, n *node) {
		n.SetDown(0)
		n.start()
		assert.Equal(t, "not reported", n.after(5).verdict(0))
		assert.Empty(t, n.Latest().Backends, "the host has no use for the backend")
		assert.Regexp(t, "not in use.*: mlx5_0:1$", n.Overview().Backends[0].Detail)
		assert.Empty(t, n.storedPorts())
		n.SetActive(0)
		assert.Equal(t, "ok", n.after(1).verdict(0))
		assert.Equal(t, []monitor.BackendState{{Backend: device.BackendRDMA, Present: true, Up: true}}, n.Latest().Backends)
		assert.Empty(t, n.takeEvents())
	})
}

func TestPortThatStaysInInitIsFailedUntilItsCableIsPulled(t *testing.T) {
	withCards(t, 1, func(t *testing.T, n *node) {
		n.Set(0, "state", "2: INIT")
		n.start()
		assert.Contains(t, n.after(2).port(0).Message, "subnet manager")
		n.SetDown(0)
		assert.Equal(t, "not reported", n.after(1).verdict(0))
		assert.Equal(t, []string{rdmatest.ID(0) + " failed port_down", rdmatest.ID(0) + " ok"}, n.takeEvents())
	})
}

func TestPortsOfAnEarlierBootAreUnknownThenFailedUntilCleared(t *testing.T) {
	withCards(t, 4, func(t *testing.T, n *node) {
		n.start()
		n.SetDown(0)
		n.removeCard(1)
		n.Set(2, "state", "2: INIT")
		n.reboot()
		for card := range 3 {
			assert.Equal(t, "unknown port_down", n.verdict(card))
		}
		n.SetActive(2)
		n.SetDown(3)
		assert.Equal(t, "failed port_down", n.after(3).verdict(3), "it has been active in this boot")
		n.after(24)
		n.takeEvents()
		n.after(6)
		assert.Equal(t, []string{rdmatest.ID(0) + " failed port_down", rdmatest.ID(1) + " failed port_down"}, n.takeEvents())
		assert.Contains(t, n.port(1).Message, "no longer lists it")

		n.clear("mlx5_0:1")
		n.clear(rdmatest.ID(1))
		n.reboot()
		assert.Equal(t, "not reported", n.after(40).verdict(0))
		assert.Equal(t, "not reported", n.verdict(1))
		assert.Equal(t, "ok", n.verdict(2))
	})
}

func TestPortsWithNewNamesOrAddressesAreNotMissed(t *testing.T) {
	withCards(t, 2, func(t *testing.T, n *node) {
		n.start()
		require.NoError(t, os.Rename(n.Path("mlx5_0"), n.Path("ibp128s0")))
		assert.Equal(t, "ibp128s0:1", n.after(4).port(0).Name)
		n.removeCard(1)
		n.AddCard(2)
		n.reboot()
		assert.Equal(t, "not reported", n.after(40).verdict(1))
		assert.NotContains(t, n.storedPorts(), rdmatest.ID(1))
		assert.Empty(t, n.takeEvents())
	})
}

func TestCardThatDisappearsIsFailedUnlessItHasAnotherUse(t *testing.T) {
	withCards(t, 4, func(t *testing.T, n *node) {
		n.start()
		pci := func(card int, name string) string {
			return filepath.Join(n.Root, "sys/bus/pci/devices", rdmatest.Address(card), name)
		}
		require.NoError(t, os.Symlink("../drivers/vfio-pci", pci(1, "driver")))
		require.NoError(t, os.MkdirAll(pci(2, "net/eth2/bonding_slave"), 0o750))
		require.NoError(t, os.MkdirAll(pci(3, "infiniband"), 0o750))
		for card := range 4 {
			n.removeCard(card)
		}
		assert.Len(t, n.after(20).Latest().Snapshots, 1)
		n.AddCard(0)
		n.after(1)
		assert.Equal(t, []string{rdmatest.ID(0) + " failed port_down", rdmatest.ID(0) + " ok"}, n.takeEvents())
	})
}

func TestExpectedCount(t *testing.T) {
	withCards(t, 3, func(t *testing.T, n *node) {
		n.config.ExpectedCount = 3
		n.SetDown(2)
		n.start()
		n.SetDown(1)
		assert.Contains(t, n.after(3).find("rdma-missing-1").Message, "expected_count")
		n.SetActive(2)
		assert.Len(t, n.after(1).Latest().Snapshots, 3)
		assert.Equal(t, []string{"rdma-missing-1 failed port_down", rdmatest.ID(1) + " failed port_down", "rdma-missing-1 ok"}, n.takeEvents())
	})
	withCards(t, 0, func(t *testing.T, n *node) {
		n.config.ExpectedCount = 1
		n.start()
		n.after(20)
		assert.Equal(t, []string{"rdma-missing-1 failed port_down"}, n.takeEvents())
	})
}

func TestThreeLinkDownsInAnHourAreFlapping(t *testing.T) {
	const readsPerMinute = 6
	briefOutage := func(n *node) {
		n.SetDown(0)
		n.after(1).SetActive(0)
	}
	for name, linkDown := range map[string]func(n *node, count int){
		"between reads": func(n *node, count int) { n.Set(0, "counters/link_downed", fmt.Sprint(30+count)) },
		"counted and seen": func(n *node, count int) {
			n.Set(0, "counters/link_downed", fmt.Sprint(30+count))
			n.after(1)
			briefOutage(n)
		},
		"only seen": func(n *node, _ int) { briefOutage(n) },
	} {
		withCards(t, 1, func(t *testing.T, n *node) {
			n.start()
			for i, minutesAfter := range []int{50, 20, 20} {
				linkDown(n, i+1)
				n.after(minutesAfter * readsPerMinute)
			}
			assert.Empty(t, n.takeEvents(), name)
			linkDown(n, 4)
			assert.Equal(t, "degraded port_flapping", n.after(18*readsPerMinute).verdict(0), name)
			assert.Equal(t, "ok", n.after(3*readsPerMinute).verdict(0), name)
		})
	}
}

func TestRoCELinkDownsComeFromTheNetworkInterface(t *testing.T) {
	withCards(t, 1, func(t *testing.T, n *node) {
		n.Set(0, "link_layer", "Ethernet", "gid_attrs/ndevs/0", "eth7")
		telemetrytest.Tree(t, n.Root, map[string]string{"sys/class/net/eth7/carrier_down_count": "9\n"})
		n.start()
		telemetrytest.Tree(t, n.Root, map[string]string{"sys/class/net/eth7/carrier_down_count": "12\n"})
		assert.Equal(t, "degraded port_flapping", n.after(1).verdict(0))
	})
}

func TestPortIsSlowerThanItWasUntilCleared(t *testing.T) {
	withCards(t, 1, func(t *testing.T, n *node) {
		n.start()
		n.Set(0, "rate", "200 Gb/sec (2X NDR)")
		assert.Equal(t, "Link is slower than expected: it has 200 Gb/s, and has had 400 Gb/s", n.after(1).port(0).Message)
		n.reboot()
		assert.Equal(t, "degraded port_slow", n.verdict(0))
		n.clear("mlx5_0")
		n.reboot()
		assert.Equal(t, "ok", n.after(40).verdict(0))
	})
}

func TestPortIsSlowerThanItsSiblings(t *testing.T) {
	const slow = "200 Gb/sec (2X NDR)"
	for name, c := range map[string]struct {
		cards  int
		change func(*node)
		want   string
	}{
		"three siblings":     {4, func(*node) {}, "degraded port_slow"},
		"two siblings":       {3, func(*node) {}, "ok"},
		"one sibling unused": {4, func(n *node) { n.SetDown(3) }, "ok"},
		"half are as slow":   {5, func(n *node) { n.Set(1, "rate", slow); n.Set(2, "rate", slow) }, "ok"},
		"another link layer": {4, func(n *node) { n.Set(0, "link_layer", "Ethernet") }, "ok"},
		"another board":      {4, func(n *node) { n.Set(0, "../../board_id", "BOARD_B") }, "ok"},
	} {
		withCards(t, c.cards, func(t *testing.T, n *node) {
			n.Set(0, "rate", slow)
			c.change(n)
			n.start()
			assert.Equal(t, c.want, n.after(1).verdict(0), name)
			n.clear("mlx5_0:1")
			assert.Equal(t, "ok", n.after(3).verdict(0), name)
		})
	}
}

func TestLinkErrorsAreDegradedUntilTenQuietMinutes(t *testing.T) {
	for _, c := range []struct {
		file string
		// readsApart is the time between the values. Only the last value is a fault.
		readsApart int
		values     []string
	}{
		{"local_link_integrity_errors", 1, []string{"5", "0", "1"}},
		{"excessive_buffer_overrun_errors", 1, []string{"N/A (no PMA)", "6", "15"}},
		{"symbol_error", 200, []string{"1060", "1120", "1180", "1241"}},
		{"link_error_recovery", 3, []string{"23", "25", "28", "31"}},
	} {
		withCards(t, 1, func(t *testing.T, n *node) {
			n.start()
			for _, value := range c.values {
				assert.Equal(t, "ok", n.after(c.readsApart-1).verdict(0), c.file)
				n.Set(0, "counters/"+c.file, value)
				n.after(1)
			}
			assert.Equal(t, "degraded link_errors", n.verdict(0), c.file)
			n.start()
			assert.Equal(t, "degraded link_errors", n.after(58).verdict(0), c.file)
			assert.Equal(t, "ok", n.after(2).verdict(0), c.file)
			assert.Len(t, n.takeEvents(), 2, c.file)
		})
	}
}

func TestErrorsFromALongGapAreNotCountedInOneMinute(t *testing.T) {
	withCards(t, 1, func(t *testing.T, n *node) {
		n.start()
		n.Set(0, "counters/link_error_recovery", "N/A (no PMA)")
		n.after(60).Set(0, "counters/link_error_recovery", "40")
		assert.Equal(t, "ok", n.after(1).verdict(0))
	})
}
