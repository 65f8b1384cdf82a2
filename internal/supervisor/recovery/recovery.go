// Package recovery resets a GPU whose verdict asks for a reset. Each such
// GPU is a watchdog target, and its restarts are increasingly disruptive steps.
package recovery

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// forgetAfter is long, so that a GPU that fails again after each soft step gets the next step.
const forgetAfter = time.Hour

// problemSubject names recovery in the list of the collector's problems.
const problemSubject = "health.recovery"

// Devices is what recovery needs from the monitor.
type Devices interface {
	Latest() monitor.Collection
	Occupants(ctx context.Context) (map[string][]int32, error)
	Pause(ctx context.Context, who runner.Pauser, duration time.Duration) error
	Resume(ctx context.Context, who runner.Pauser) error
	ExpectReset(id string)
}

// Manager recovers the devices of one host.
type Manager struct {
	Config  *Config
	Devices Devices
	// Drivers has the kernel driver of each backend whose devices may be reset.
	Drivers  map[device.Backend]string
	Root     host.Root
	Watchdog *watchdog.Watchdog
	Store    *state.Store
	Logger   *zap.Logger
	Problems *problem.List
	// SendEvent is for the steps that an operator asks for. The watchdog sends the events of the others.
	SendEvent func(*watchdog.Event)

	// stepping allows one step at a time, because each one pauses every GPU.
	stepping sync.Mutex
	commands command.Runner
	// running is the context of Start.
	running context.Context
}

// Start continues the recoveries that were in progress when the collector last ran. The context ends at shutdown.
func (m *Manager) Start(ctx context.Context) {
	m.running = ctx
	for _, stored := range m.Store.Targets() {
		if id, ok := strings.CutPrefix(stored.ID, state.RecoveryPrefix); ok && stored.Scope == "" {
			m.watch(id, stored.Memory)
		}
	}
}

// Close releases the output of the last command.
func (m *Manager) Close() { m.commands.Close() }

// Reconsider is called after a verdict has changed.
func (m *Manager) Reconsider() {
	snapshots := m.Devices.Latest().Snapshots
	if !slices.ContainsFunc(snapshots, func(s device.Snapshot) bool { return m.needsReset(&s) }) {
		m.Problems.Clear(client.ProblemPermission, problemSubject)
	}
	for _, s := range snapshots {
		if target, ok := m.Watchdog.Target("", state.RecoveryPrefix+s.ID); ok {
			target.Check()
		} else if m.needsReset(&s) {
			m.watch(s.ID, watchdog.Memory{})
		}
	}
}

func (m *Manager) isResettable(s *device.Snapshot) bool {
	return m.Drivers[s.Backend] != "" && s.Parent == ""
}

// needsReset is never true because of load or silence, for a device that
// cannot be read, or for an error from before the collector started.
func (m *Manager) needsReset(s *device.Snapshot) bool {
	return m.isResettable(s) && s.Fault.Action == device.ActionResetDevice && !s.Fault.Replayed && s.Availability != device.AvailabilityUnknown
}

func (m *Manager) watch(id string, persistent watchdog.Memory) {
	key := state.Key{ID: state.RecoveryPrefix + id}
	m.Store.Put(state.Target{Key: key, Memory: persistent})
	_, err := m.Watchdog.Register(watchdog.Config{
		ID:      key.ID,
		Memory:  persistent,
		Status:  func(context.Context) (watchdog.Status, error) { return m.status(id) },
		Restart: func(ctx context.Context, attempt *watchdog.Attempt) error { return m.attempt(ctx, id, attempt) },
		Policy: watchdog.Policy{
			PollInterval: min(m.Config.Delay, 5*time.Second), StallTimeout: watchdog.Off, HeartbeatTimeout: watchdog.Off,
			MaxAttempts: len(m.steps()), RestartDelay: m.Config.Delay, ForgetAfter: forgetAfter,
		},
	})
	if err != nil && !errors.Is(err, watchdog.ErrClosed) {
		m.Logger.Error("Recovery of a device cannot start", zap.String("device", id), zap.Error(err))
	}
}

func find(snapshots []device.Snapshot, id string) *device.Snapshot {
	for i := range snapshots {
		if snapshots[i].ID == id {
			return &snapshots[i]
		}
	}
	return nil
}

var errUnknownState = errors.New("the device is not healthy, and its verdict does not ask for a reset")

// status is the watchdog's status callback.
func (m *Manager) status(id string) (watchdog.Status, error) {
	switch s := find(m.Devices.Latest().Snapshots, id); {
	case s != nil && m.needsReset(s):
		return watchdog.Status{Silent: true, Fault: &watchdog.Fault{Kind: watchdog.FaultDeviceError, Detail: s.Message, Device: id}}, nil
	case s != nil && s.Availability == device.AvailabilityOnline && s.Fault.State != device.StateFailed:
		return watchdog.Status{}, nil
	default:
		return watchdog.Status{}, errUnknownState
	}
}
