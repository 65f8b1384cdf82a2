package monitor

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// Latest returns every device's latest snapshot, taken or not, and the state of each backend.
func (m *Monitor) Latest() Collection {
	m.mu.Lock()
	defer m.mu.Unlock()
	var latest Collection
	for _, s := range m.sources {
		for _, d := range s.devices {
			if !d.snapshot.Time.IsZero() {
				latest.Snapshots = append(latest.Snapshots, d.snapshot)
			}
		}
		if s.presence != backend.Absent {
			latest.Backends = append(latest.Backends, s.state())
		}
	}
	return latest
}

func (m *Monitor) eachHolder(do func(backend.Holder) error) error {
	var errs []error
	for _, s := range m.sources {
		if holder, ok := s.backend.(backend.Holder); ok {
			errs = append(errs, do(holder))
		}
	}
	return errors.Join(errs...)
}

// Pause lets go of the GPUs, until Resume or for a time.
func (m *Monitor) Pause(ctx context.Context, lasts time.Duration) error {
	return m.eachHolder(func(h backend.Holder) error { return h.Pause(ctx, lasts) })
}

// Resume ends a pause.
func (m *Monitor) Resume(ctx context.Context) error {
	return m.eachHolder(func(h backend.Holder) error { return h.Resume(ctx) })
}

// Occupants returns the pids on each GPU that could be asked, by the GPU's id.
func (m *Monitor) Occupants(ctx context.Context) (map[string][]int32, error) {
	all := map[string][]int32{}
	return all, m.eachHolder(func(h backend.Holder) error {
		occupants, err := h.Occupants(ctx)
		maps.Copy(all, occupants)
		return err
	})
}
