package monitor

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// Describe is [Monitor.Latest] as the API gives it. It also lists the backends
// that are starting or have nothing to read.
func (m *Monitor) Describe() client.Devices {
	m.mu.Lock()
	defer m.mu.Unlock()
	described := client.Devices{Time: time.Now(), Backends: []client.Backend{}, Devices: m.appendLatest([]device.Snapshot{})}
	for _, s := range m.sources {
		// A device that has not been read is said to be so at the first collection after its backend's patience.
		described.StaleAfter = client.Duration(s.patience() + m.settings.Interval)
		described.Backends = append(described.Backends, s.describe(s.name, !s.listed && s.presence != backend.Down))
	}
	if m.kernel != backend.Absent {
		described.Backends = append(described.Backends, standing{presence: m.kernel}.describe(device.BackendKernelLog, false))
	}
	if m.kubelet.presence != backend.Absent {
		described.Backends = append(described.Backends, m.kubelet.describe(device.BackendKubelet, false))
	}
	return described
}

func (s standing) describe(name device.Backend, starting bool) client.Backend {
	return client.Backend{
		Name: name, Starting: starting, Present: s.presence != backend.Absent, Up: s.presence == backend.Up,
		Problem: s.problem.Reason, Detail: s.problem.Detail,
	}
}
