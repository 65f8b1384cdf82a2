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

// processes follows the selected processes from one read to the next.
type processes struct {
	config   Config
	root     host.Root
	self     int32
	settings *backend.Settings

	followed map[int32]*followed
	// problem is the last that was logged.
	problem string
}

func newProcesses(config Config, root host.Root, settings *backend.Settings) *processes {
	return &processes{config: config, root: root, self: root.Self(), settings: settings}
}

func (p *processes) read(ctx context.Context, host host.Limits) []health.Observation {
	pids, err := p.selected(ctx)
	p.logOnce(err)

	observations := make([]health.Observation, 0, len(pids))
	alive := make(map[int32]*followed, len(pids))
	for _, pid := range pids {
		f, ok := p.follow(ctx, pid)
		if !ok {
			continue
		}
		if observation, ok := f.read(ctx, p.root, host); ok {
			if pid == p.self {
				readRuntime(&observation.Readings, f.identity.Started)
			}
			alive[pid], observations = f, append(observations, observation)
		}
	}
	p.followed = alive
	return observations
}

func (p *processes) selected(ctx context.Context) ([]int32, error) {
	var pids []int32
	var problems []error
	scan := p.root.Scan()
	for i := range p.config.Processes {
		found, err := scan.Find(&p.config.Processes[i])
		pids, problems = append(pids, found...), append(problems, err)
	}
	slices.Sort(pids)
	pids = slices.Compact(pids)
	var watched []int32
	if p.settings.Watched != nil {
		watched = p.settings.Watched.PIDs()
	}
	limit := p.config.MaxProcesses
	if len(pids) > limit || len(watched) > limit {
		problems = append(problems, fmt.Errorf("more than %d are selected or watched: raise max_processes", limit))
	}
	pids = append(pids[:min(limit, len(pids))], watched[:min(limit, len(watched))]...)
	if p.config.Self {
		pids = append(pids, p.self)
	}
	slices.Sort(pids)
	return slices.Compact(pids), errors.Join(problems...)
}

func (p *processes) follow(ctx context.Context, pid int32) (*followed, bool) {
	known := p.followed[pid]
	if known != nil && pid == p.self {
		return known, true
	}
	identity, ok := identify(ctx, p.root, pid)
	if ok && (known == nil || !known.identity.Started.Equal(identity.Started)) {
		known = &followed{}
	}
	if ok {
		known.identity = identity
	}
	return known, ok
}

func (p *processes) logOnce(err error) {
	problem := ""
	if err != nil {
		problem = err.Error()
	}
	if problem != "" && problem != p.problem {
		p.settings.Logger.Warn("Some selected processes are not reported", zap.String("problem", problem))
	}
	p.problem = problem
}
