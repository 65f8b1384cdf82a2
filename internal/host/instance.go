package host

import (
	"errors"
	"os"
	"syscall"
)

// Instance is one process. A pid alone is not: it may be given to another.
type Instance struct {
	PID int32 `json:"pid"`
	// Start is in the system's own unit, and is only ever compared.
	Start uint64 `json:"start"`
}

// errGone says that there is no such process, or only its remains.
var errGone = errors.New("the process is not running")

// info is what the system says of a live process.
type info struct {
	Instance
	parent, group, session int32
	stopped                bool
}

// Instance returns the process that has a pid now.
func (r Root) Instance(pid int32) (Instance, error) {
	found, err := r.info(pid)
	return found.Instance, err
}

// current returns what the system says of an instance, or errGone.
func (r Root) current(instance Instance) (info, error) {
	found, err := r.info(instance.PID)
	if err == nil && found.Instance != instance {
		return info{}, errGone
	}
	return found, err
}

// signal reaches that instance or nobody: on Linux, FindProcess holds on to the
// process itself, and the check comes after it.
func (r Root) signal(instance Instance, signal syscall.Signal) error {
	process, err := os.FindProcess(int(instance.PID))
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // It only closes a descriptor.
	if _, err = r.current(instance); err == nil {
		err = process.Signal(signal)
	}
	if errors.Is(err, errGone) || errors.Is(err, os.ErrProcessDone) {
		return nil
	}
	return err
}
