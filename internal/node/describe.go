package node

import (
	"os"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// Describe returns the devices and backends as the local API reports them.
func (n *Node) Describe() client.Devices {
	described := n.DescribeWithoutJobs()
	if n.settings.Jobs {
		described.Jobs = describeJobs(n.Jobs.Jobs())
	}
	return described
}

// DescribeWithoutJobs is like [Node.Describe], and reads no process.
func (n *Node) DescribeWithoutJobs() client.Devices {
	overview := n.Overview()
	described := client.Devices{Time: time.Now(), StaleAfter: client.Duration(overview.StaleAfter), Backends: []client.Backend{}, Devices: overview.Snapshots}
	for _, b := range overview.Backends {
		backend := client.Backend{Name: b.Backend, Starting: b.Starting, Present: b.Present, Up: b.Up, Problem: b.Problem, Detail: b.Detail}
		if backend.Down() && b.Problem != device.ReasonPaused {
			n.describeCards(&backend)
		}
		described.Backends = append(described.Backends, backend)
	}
	described.Problems = n.settings.Problems.Current()
	return described
}

// describeCards adds what distinguishes a driver that has failed from a host that has no use for it.
func (n *Node) describeCards(b *client.Backend) {
	description := backends.Describe(b.Name)
	if description == nil || !slices.Contains(description.Kinds, device.KindGPU) {
		return
	}
	for _, vendor := range description.Vendors {
		b.Cards += len(inventory.CardsOf(n.settings.Root, vendor))
	}
	if driver := description.ResettableDriver; driver != "" {
		_, err := os.Stat(n.settings.Root.Path("sys/module", driver))
		b.ModuleLoaded = err == nil
	}
}
