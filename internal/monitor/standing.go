package monitor

import (
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// standing is whether a backend works, and why not.
type standing struct {
	presence backend.Presence
	problem  backend.Outage
}

// set logs what is a change.
func (s *standing) set(logger *zap.Logger, name device.Backend, presence backend.Presence, problem backend.Outage) {
	switch {
	case problem.Reason == device.ReasonPaused, problem.Reason == device.ReasonSuspended:
	case presence == backend.Down && (s.presence != presence || s.problem.Reason != problem.Reason):
		logger.Warn("A backend cannot see its devices, and will keep trying", zap.Stringer("backend", name), zap.String("problem", problem.Detail))
	case presence == backend.Up && s.presence == backend.Down:
		logger.Info("A backend sees its devices again", zap.Stringer("backend", name))
	}
	s.presence, s.problem = presence, problem
}

func (s standing) appendTo(states []BackendState, name device.Backend) []BackendState {
	if s.presence == backend.Absent {
		return states
	}
	return append(states, BackendState{Backend: name, Up: s.presence == backend.Up, Problem: s.problem.Reason})
}
