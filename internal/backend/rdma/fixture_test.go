//go:build linux

package rdma

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/rdmatest"
)

const interval = 10 * time.Second

// node is a host with the backend under the real runner and monitor, on the clock of [synctest].
type node struct {
	rdmatest.Host
	*monitor.Monitor
	config Config
	filter inventory.FilterConfig
	booted time.Time
	stop   func()

	mu     sync.Mutex
	stored map[string]state.Device
	// events has the id, the state and the reason of each change of verdict.
	events []string
}

// withCards runs a test on a host that booted a day ago. The test starts the node.
func withCards(t *testing.T, cards int, test func(*testing.T, *node)) {
	synctest.Test(t, func(t *testing.T) {
		n := &node{Host: rdmatest.Host{TB: t, Root: t.TempDir()}, booted: time.Now().Add(-24 * time.Hour), stored: map[string]state.Device{}, stop: func() {}}
		for card := range cards {
			n.AddCard(card)
		}
		defer func() { n.stop() }()
		test(t, n)
	})
}

// start returns after the first collection. If the node runs already, it is restarted with its stored state.
func (n *node) start() {
	n.stop()
	settings := backend.Settings{Root: host.Root(n.Root), Interval: interval, Timeout: 5 * time.Second}
	config := health.DefaultConfig()
	n.Monitor = monitor.New(monitor.Settings{
		Runner: runner.Settings{
			Interval: interval, InitialDelay: time.Second, Timeout: settings.Timeout, Filter: inventory.NewFilter(n.filter), Logger: zap.NewNop(),
		},
		Backends: []backend.Instance{{Description: &Description, Backend: New(n.config, settings)}},
		Assessor: health.NewAssessor(config, map[device.Backend]health.Formula{device.BackendRDMA: Description.Formula(&config)}, n.booted),
		Root:     settings.Root, Stored: n.storedPorts(), Record: n.record,
	})
	ctx, cancel := context.WithCancel(n.Context())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	n.stop = func() {
		cancel()
		running.Wait()
	}
	time.Sleep(2 * time.Second)
	synctest.Wait()
}

func (n *node) reboot() {
	n.stop()
	n.booted = time.Now()
	for id, stored := range n.stored {
		n.stored[id] = state.Device{Identity: stored.Identity, Health: stored.Health.AfterReboot()}
	}
	n.start()
}

func (n *node) record(change state.DeviceChange) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if change.Forget {
		delete(n.stored, change.ID)
	} else if change.State != nil {
		n.stored[change.ID] = *change.State
	}
	for _, e := range change.Events {
		n.events = append(n.events, e.State.Device.ID+" "+describe(e.State.Fault))
	}
}

func (n *node) takeEvents() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	events := n.events
	n.events = nil
	return events
}

func (n *node) storedPorts() map[string]state.Device {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.stored)
}

func describe(fault device.Fault) string {
	return strings.TrimSuffix(fmt.Sprint(fault.State, " ", fault.Reason), " none")
}

// after lets some collections pass.
func (n *node) after(reads int) *node {
	time.Sleep(time.Duration(reads) * interval)
	synctest.Wait()
	return n
}

func (n *node) find(name string) device.Snapshot {
	for _, s := range n.Latest().Snapshots {
		if s.Is(name) {
			return s
		}
	}
	return device.Snapshot{}
}

func (n *node) port(card int) device.Snapshot { return n.find(rdmatest.ID(card)) }

func (n *node) verdict(card int) string {
	port := n.port(card)
	if port.ID == "" {
		return "not reported"
	}
	return describe(port.Fault)
}

func (n *node) clear(name string) {
	_, err := n.Clear(n.Context(), name)
	require.NoError(n, err)
	synctest.Wait()
}

func (n *node) removeCard(card int) {
	require.NoError(n, os.RemoveAll(n.Path(fmt.Sprint("mlx5_", card))))
}

func valuesOf(readings device.Readings) map[device.Sensor]float64 {
	values := map[device.Sensor]float64{}
	for _, r := range readings {
		values[r.Sensor] = r.Value
	}
	return values
}
