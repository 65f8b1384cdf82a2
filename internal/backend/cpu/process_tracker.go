package cpu

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// processTracker tracks the selected processes from one read to the next.
type processTracker struct {
	config   Config
	root     host.Root
	self     int32
	settings *backend.Settings

	tracked map[int32]*trackedProcess
	// lastProblem is the problem of the previous read. A repeated problem is not logged again.
	lastProblem string
}

func newProcessTracker(config Config, root host.Root, settings *backend.Settings) *processTracker {
	return &processTracker{config: config, root: root, self: root.Self(), settings: settings}
}

func (t *processTracker) read(ctx context.Context, hostLimits host.Limits) []health.Observation {
	pids, err := t.selectPIDs()
	t.logOnce(err)

	observations := make([]health.Observation, 0, len(pids))
	alive := make(map[int32]*trackedProcess, len(pids))
	for _, pid := range pids {
		process, ok := t.track(ctx, pid)
		if !ok {
			continue
		}
		if observation, ok := process.read(ctx, t.root, hostLimits); ok {
			if pid == t.self {
				readRuntime(&observation.Readings, process.identity.Started)
			}
			alive[pid] = process
			observations = append(observations, observation)
		}
	}
	t.tracked = alive
	return observations
}

func (t *processTracker) selectPIDs() ([]int32, error) {
	var pids []int32
	var problems []error
	scan := t.root.Scan()
	for i := range t.config.Processes {
		found, err := scan.Find(&t.config.Processes[i])
		pids = append(pids, found...)
		problems = append(problems, err)
	}
	slices.Sort(pids)
	pids = slices.Compact(pids)
	var watched []int32
	if t.settings.Watched != nil {
		watched = t.settings.Watched.PIDs()
	}
	limit := t.config.MaxProcesses
	if len(pids) > limit || len(watched) > limit {
		problems = append(problems, fmt.Errorf("more than %d processes are selected or watched: raise max_processes", limit))
	}
	pids = append(pids[:min(limit, len(pids))], watched[:min(limit, len(watched))]...)
	if t.config.Self {
		pids = append(pids, t.self)
	}
	slices.Sort(pids)
	return slices.Compact(pids), errors.Join(problems...)
}

func (t *processTracker) track(ctx context.Context, pid int32) (*trackedProcess, bool) {
	known := t.tracked[pid]
	if known != nil && pid == t.self {
		return known, true
	}
	identity, ok := identify(ctx, t.root, pid)
	if !ok {
		return nil, false
	}
	// A different start time means that the pid has been reused.
	if known == nil || !known.identity.Started.Equal(identity.Started) {
		known = &trackedProcess{}
	}
	known.identity = identity
	return known, true
}

func (t *processTracker) logOnce(err error) {
	problem := ""
	if err != nil {
		problem = err.Error()
	}
	if problem != "" && problem != t.lastProblem {
		t.settings.Logger.Warn("Some selected processes are not reported", zap.String("problem", problem))
	}
	t.lastProblem = problem
}
