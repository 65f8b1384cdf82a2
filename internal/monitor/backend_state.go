package monitor

import (
	"slices"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// BackendState is whether a backend, the kernel log or the kubelet can be read.
type BackendState struct {
	Backend device.Backend
	// Present is false if the host has no use for it, or that is not known yet.
	Present, Up bool
	// Starting is true until a backend has listed its devices, or has failed to.
	Starting bool
	// Problem is why it is not up, and Detail explains that to people.
	Problem device.Reason
	Detail  string
}

func (s *BackendState) isDown() bool { return s.Present && !s.Up }

// set logs a change.
func (s *BackendState) set(logger *zap.Logger, presence runner.Presence, problem health.Outage) {
	switch {
	case problem.Reason == device.ReasonPaused, problem.Reason == device.ReasonSuspended:
	case presence == runner.Down && (!s.isDown() || s.Problem != problem.Reason):
		logger.Warn("A backend cannot read its devices, and will keep trying", zap.Stringer("backend", s.Backend), zap.String("problem", problem.Detail))
	case presence == runner.Up && s.isDown():
		logger.Info("A backend can read its devices again", zap.Stringer("backend", s.Backend))
	}
	*s = BackendState{Backend: s.Backend, Present: presence != runner.Absent, Up: presence == runner.Up, Problem: problem.Reason, Detail: problem.Detail}
}

// SetKubeletError records the result of asking the kubelet which pods have the GPUs.
func (m *Monitor) SetKubeletError(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		m.kubelet.set(m.logger, runner.Up, health.Outage{})
	} else {
		m.kubelet.set(m.logger, runner.Down, health.Outage{Reason: device.ReasonAccessLost, Detail: err.Error()})
	}
}

// SetKernelLogReadable records whether the kernel log is being read.
func (m *Monitor) SetKernelLogReadable(readable bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kernelLog.Present = true
	m.kernelLog.Up = readable
}

// ReadsKernelLog reports whether the kernel log is being read.
func (m *Monitor) ReadsKernelLog() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.kernelLog.Up
}

func (m *Monitor) allBackends() []BackendState {
	var states []BackendState
	for _, b := range m.backends {
		state := b.state
		state.Starting = b.isStarting()
		states = append(states, state)
	}
	for _, state := range []BackendState{m.kernelLog, m.kubelet} {
		if state.Present {
			states = append(states, state)
		}
	}
	return states
}

func (m *Monitor) presentBackends() []BackendState {
	return slices.DeleteFunc(m.allBackends(), func(state BackendState) bool { return !state.Present })
}
