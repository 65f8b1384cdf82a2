// Package recovery tries to mend a GPU whose verdict asks for a reset. Each such
// device is a watchdog target, whose restarts are the steps of an escalation.
package recovery

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// forgetAfter is long, so that a GPU that fails again after each soft attempt gets the next step.
const forgetAfter = time.Hour

// Manager recovers the devices of one monitor.
type Manager struct {
	Config   *health.Recovery
	Monitor  *monitor.Monitor
	Watchdog *watchdog.Watchdog
	Store    *state.Store
	Logger   *zap.Logger
	// RootPath is where the host's /sys is.
	RootPath string

	// acting lets one step run at a time, since each lets go of every GPU.
	acting sync.Mutex
	runner command.Runner
}

// Start carries on with the recoveries that were under way when the collector last ran.
func (m *Manager) Start() {
	for _, kept := range m.Store.Targets() {
		if id, ok := strings.CutPrefix(kept.ID, state.RecoveryPrefix); ok && kept.Scope == "" {
			m.watch(id, kept.Memory)
		}
	}
}

// Close frees what the last command left.
func (m *Manager) Close() { m.runner.Close() }

// Reconsider is called after a verdict has changed.
func (m *Manager) Reconsider() {
	for _, s := range m.Monitor.Latest().Snapshots {
		if target, ok := m.Watchdog.Target("", state.RecoveryPrefix+s.ID); ok {
			target.Check()
		} else if needsReset(&s) {
			m.watch(s.ID, watchdog.Memory{})
		}
	}
}

// resettable is true of NVIDIA's whole GPUs: no other driver says what a reset would kill.
func resettable(s *device.Snapshot) bool { return s.Backend == device.BackendCUDA && s.Parent == "" }

// needsReset is never true for load, for silence, for a device that is out of
// sight, or for an error that was only replayed.
func needsReset(s *device.Snapshot) bool {
	return resettable(s) && s.Fault.Action == device.ActionResetDevice && !s.Fault.Replayed && s.Availability != device.AvailabilityUnknown
}

func (m *Manager) watch(id string, memory watchdog.Memory) {
	key := state.Key{ID: state.RecoveryPrefix + id}
	m.Store.Put(state.Target{Key: key, Memory: memory})
	_, err := m.Watchdog.Register(watchdog.Config{
		ID:      key.ID,
		Memory:  memory,
		Status:  func(context.Context) (watchdog.Status, error) { return m.look(id) },
		Restart: func(ctx context.Context, attempt *watchdog.Attempt) error { return m.attempt(ctx, id, attempt) },
		Policy: watchdog.Policy{
			PollInterval: min(m.Config.Delay, 5*time.Second), StallTimeout: watchdog.Off, HeartbeatTimeout: watchdog.Off,
			MaxAttempts: len(m.steps()), RestartDelay: m.Config.Delay, ForgetAfter: forgetAfter,
		},
	})
	if err != nil && !errors.Is(err, watchdog.ErrClosed) {
		m.Logger.Error("A device cannot be recovered", zap.String("device", id), zap.Error(err))
	}
}

func (m *Manager) snapshot(id string) *device.Snapshot {
	snapshots := m.Monitor.Latest().Snapshots
	for i := range snapshots {
		if snapshots[i].ID == id {
			return &snapshots[i]
		}
	}
	return nil
}

var errUnclear = errors.New("the device is neither sound nor in need of a reset")

func (m *Manager) look(id string) (watchdog.Status, error) {
	switch s := m.snapshot(id); {
	case s != nil && needsReset(s):
		return watchdog.Status{Silent: true, Fault: &watchdog.Fault{Kind: watchdog.FaultDeviceError, Detail: s.Message, Device: id}}, nil
	case s != nil && s.Availability == device.AvailabilityOnline && s.Fault.State != device.StateFailed:
		return watchdog.Status{}, nil
	default:
		return watchdog.Status{}, errUnclear
	}
}
