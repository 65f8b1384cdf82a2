//go:build !linux

package host

import (
	"context"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

func (Root) info(pid int32) (processInfo, error) {
	p := &process.Process{Pid: pid}
	start, err := p.CreateTime()
	if err != nil {
		if exists, existsErr := process.PidExists(pid); existsErr == nil && !exists {
			return processInfo{}, errGone
		}
		return processInfo{}, err
	}
	status, _ := p.Status()
	if slices.Contains(status, process.Zombie) {
		return processInfo{}, errGone
	}
	parent, _ := p.Ppid()
	return processInfo{Instance: Instance{PID: pid, Start: uint64(start)}, parent: parent, stopped: slices.Contains(status, process.Stop)}, nil
}

func (Root) executableName(ctx context.Context, pid int32) string {
	name, _ := (&process.Process{Pid: pid}).NameWithContext(ctx)
	return name
}

func (Root) startTime(ctx context.Context, pid int32) (time.Time, error) {
	milliseconds, err := (&process.Process{Pid: pid}).CreateTimeWithContext(ctx)
	return time.UnixMilli(milliseconds), err
}

// HasOpen is implemented on Linux only.
func (Root) HasOpen(int32, string) bool { return false }

func (Root) startedAt(instance Instance) (time.Time, error) {
	return time.UnixMilli(int64(instance.Start)), nil
}

func (Root) childLister(scan func() *Scan) func(pid int32) []int32 { return scan().childrenOf }

func becomeSubreaper() bool { return false }

func (Root) sharesPIDNamespace(int32) bool { return true }

func (Root) hidesProcesses([]int32) bool { return false }

// exitWatch is implemented on Linux only. Elsewhere a poll finds the exit, and its status is unknown.
type exitWatch struct {
	root     Root
	instance Instance
}

func (*exitWatch) notify(func()) {}

func (*exitWatch) listenForStatus() {}

func (*exitWatch) exited() bool { return false }

func (*exitWatch) readStatus() (status ExitStatus, pending bool) { return ExitStatus{}, false }

func (*exitWatch) close() {}
