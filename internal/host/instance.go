package host

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"
)

// Instance identifies one process. A pid alone does not, because pids are reused.
type Instance struct {
	PID int32 `json:"pid"`
	// Start is the start time in the system's own unit. It is only used in comparisons.
	Start uint64 `json:"start"`
}

// errGone means that the process does not exist or is a zombie.
var errGone = errors.New("the process is not running")

// processInfo describes a live process.
type processInfo struct {
	Instance
	parent, group, session int32
	// stopped is true after SIGSTOP or a similar signal, and while a debugger holds the process.
	stopped bool
}

// Instance returns the process that has the pid now.
func (r Root) Instance(pid int32) (Instance, error) {
	info, err := r.info(pid)
	return info.Instance, err
}

// Ancestors returns the pids of a process's parent, that parent's parent, and so on, as far as they can be read.
// It also works for a process that has exited and has not been reaped.
func (r Root) Ancestors(pid int32) (pids []int32) {
	for {
		parent, err := (&process.Process{Pid: pid}).PpidWithContext(r.Context(context.Background()))
		if err != nil || parent <= 0 || slices.Contains(pids, parent) {
			return pids
		}
		pids = append(pids, parent)
		pid = parent
	}
}

// currentInfo describes an instance. It returns errGone if the instance has exited.
func (r Root) currentInfo(instance Instance) (processInfo, error) {
	info, err := r.info(instance.PID)
	if err == nil && info.Instance != instance {
		return processInfo{}, errGone
	}
	return info, err
}

// suspended reports whether a process cannot run because a signal stopped it or its cgroup is frozen.
func (r Root) suspended(info processInfo) bool { return info.stopped || r.frozen(info.PID) }

// signal sends a signal to the instance, and never to another process that reuses its pid:
// on Linux, FindProcess opens a pidfd, and the start time is checked after that.
func (r Root) signal(instance Instance, signal syscall.Signal) error {
	process, err := os.FindProcess(int(instance.PID))
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // It only closes a descriptor.
	_, err = r.currentInfo(instance)
	if err == nil {
		err = process.Signal(signal)
	}
	if errors.Is(err, errGone) || errors.Is(err, os.ErrProcessDone) {
		return nil
	}
	return err
}
