//go:build linux

package integration

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/rdmatest"
)

func TestPortMetrics(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		cards := rdmatest.Host{TB: t, Root: s.root}
		cards.AddCard(0)
		cards.AddPCIDevice(0, "0000:11:00.0", "0x10de", "0x030200")
		r := start(t, "{backends: {rdma: {expected_count: 1}}, root_path: "+s.root+"}")
		assert.Equal(t, map[string]float64{
			"device_health.info{rdma,InfiniBand,0000:11:00.0,0000:80:00.0,MT4129 BOARD_A,mlx5_0:1}": 1,
			"device_health.available": 1, "device_health.consecutive_failures": 0,
			"hw.status{ok,network}": 1, "hw.status{predicted_failure,network}": 0, "hw.status{degraded,network}": 0, "hw.status{failed,network}": 0,
			"hw.network.up": 1, "hw.network.bandwidth.limit": 50e9,
			"hw.network.io{transmit}": 20e9, "hw.network.io{receive}": 24e9, "hw.network.packets{transmit}": 70, "hw.network.packets{receive}": 80,
			"hw.errors{symbol,network}": 1000, "hw.errors{link_recovery,network}": 20, "hw.errors{link_down,network}": 30, "hw.errors{receive,network}": 4,
			"hw.errors{link_integrity,network}": 5, "hw.errors{buffer_overrun,network}": 6, "hw.errors{transmit_discard,network}": 7,
		}, r.Next(rdmatest.ID(0), 5).Values)
		assert.Empty(t, r.Events(""))
	})
}

// blockFile replaces a file with one whose reads block until the returned function is called.
func blockFile(t *testing.T, path string) (release func()) {
	require.NoError(t, os.Rename(path, path+".kept"))
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	writer, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	release = func() {
		_ = os.Rename(path+".kept", path)
		writer.Close()
	}
	t.Cleanup(release)
	return release
}

func TestBlockedCounterDelaysNothingElseAndFailsNoPort(t *testing.T) {
	cards := rdmatest.Host{TB: t, Root: newSysfs(t).root}
	cards.AddCard(0)
	cards.AddCard(1)
	release := blockFile(t, cards.PortFile(0, "counters/symbol_error"))
	counters, err := os.ReadDir(cards.PortFile(1, "counters"))
	require.NoError(t, err)
	for _, counter := range counters {
		blockFile(t, cards.PortFile(1, "counters/"+counter.Name()))
	}
	// A read that waited for its deadline would outlast the test's timeout.
	r := start(t, "{backends: {rdma: }, timeout: 1m, root_path: "+cards.Root+"}")

	port := r.AwaitValue(rdmatest.ID(0), "hw.network.packets{receive}", 80)
	assert.NotContains(t, port.Values, "hw.errors{symbol,network}")
	assert.Equal(t, "ok", port.State())
	assert.Equal(t, "ok", r.Next(rdmatest.ID(1), 10).State())
	cards.SetDown(1)
	assert.Equal(t, "inspect,port_down", r.AwaitState(rdmatest.ID(1), "failed").Verdict())
	release()
	r.AwaitValue(rdmatest.ID(0), "hw.errors{symbol,network}", 1000)
}
