package node

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// Describe returns the devices and backends as the local API reports them.
func (n *Node) Describe() client.Devices {
	overview := n.Overview()
	described := client.Devices{Time: time.Now(), StaleAfter: client.Duration(overview.StaleAfter), Backends: []client.Backend{}, Devices: overview.Snapshots}
	for _, b := range overview.Backends {
		described.Backends = append(described.Backends, client.Backend{
			Name: b.Backend, Starting: b.Starting, Present: b.Present, Up: b.Up, Problem: b.Problem, Detail: b.Detail,
		})
	}
	if n.settings.Jobs {
		described.Jobs = describeJobs(n.Jobs.Jobs())
	}
	described.Problems = n.settings.Problems.Current()
	return described
}
