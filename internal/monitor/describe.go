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
	described := client.Devices{Time: time.Now(), Backends: []client.Backend{}, Devices: []device.Snapshot{}}
	for _, s := range m.sources {
		// A device that has not been read is said to be so at the first collection after its backend's patience.
		described.StaleAfter = client.Duration(s.patience() + m.settings.Interval)
		described.Backends = append(described.Backends, client.Backend{
			Name: s.name, Starting: !s.listed && s.presence != backend.Down,
			Present: s.presence != backend.Absent, Up: s.presence == backend.Up,
			Problem: s.problem.Reason, Detail: s.problem.Detail,
		})
		for _, d := range s.devices {
			if !d.snapshot.Time.IsZero() {
				described.Devices = append(described.Devices, d.snapshot)
			}
		}
	}
	if m.kernel != backend.Absent {
		described.Backends = append(described.Backends, client.Backend{Name: device.BackendKernelLog, Present: true, Up: m.kernel == backend.Up})
	}
	return described
}
