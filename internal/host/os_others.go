//go:build !linux

package host

import (
	"context"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

func (Root) info(pid int32) (info, error) {
	p := &process.Process{Pid: pid}
	start, err := p.CreateTime()
	if err != nil {
		if exists, existsErr := process.PidExists(pid); existsErr == nil && !exists {
			return info{}, errGone
		}
		return info{}, err
	}
	status, _ := p.Status()
	if slices.Contains(status, process.Zombie) {
		return info{}, errGone
	}
	parent, _ := p.Ppid()
	return info{Instance: Instance{PID: pid, Start: uint64(start)}, parent: parent, stopped: slices.Contains(status, process.Stop)}, nil
}

func (Root) executableName(ctx context.Context, p *process.Process) string {
	name, _ := p.NameWithContext(ctx)
	return name
}

// HasOpen is known on Linux only.
func (Root) HasOpen(int32, string) bool { return false }

func (Root) startedAt(instance Instance) (time.Time, error) {
	return time.UnixMilli(int64(instance.Start)), nil
}

func (r Root) children(ctx context.Context) func(pid int32) []int32 { return r.searchChildren(ctx) }

func (Root) sharesNamespace(int32) bool { return true }

func (Root) onExit(Instance, func()) (cancel func()) { return func() {} }
