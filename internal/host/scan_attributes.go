package host

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/shirou/gopsutil/v4/process"
)

// scannedProcess caches the attributes of one process for one scan. Each attribute is read
// separately, because reading the command line of a process that hangs in a driver can block.
type scannedProcess struct {
	pid         int32
	name        cached[string]
	executable  cached[string]
	commandLine cached[*commandLine]
	uids        cached[[]uint32]
	cgroups     cached[[]string]
}

func newScannedProcesses(pids []int32) []scannedProcess {
	processes := make([]scannedProcess, len(pids))
	for i, pid := range pids {
		processes[i].pid = pid
	}
	return processes
}

type cached[T any] struct {
	once  sync.Once
	value T
	err   error
}

// get returns an error only if the read failed because of this process's limits or rights.
// Any other failure means that the process has exited, and gives the zero value.
func (c *cached[T]) get(read func() (T, error)) (T, error) {
	c.once.Do(func() {
		c.value, c.err = read()
		if !IsOwnProblem(c.err) {
			c.err = nil
		}
	})
	return c.value, c.err
}

type commandLine struct {
	// program is the first word. text is all the words, joined by spaces.
	program, text string
	// number is from the scan's [argumentHistory].
	number uint64
}

// hasName compares the name that ps shows.
func (s *Scan) hasName(p *scannedProcess, wanted string) (bool, error) {
	name, err := p.name.get(func() (string, error) { return (&process.Process{Pid: p.pid}).NameWithContext(s.ctx) })
	return name == wanted, err
}

// runs compares the executable's path, which only the process's own user may read, and the first argument, which anyone may read.
func (s *Scan) runs(p *scannedProcess, wanted string) (bool, error) {
	path, pathErr := p.executable.get(func() (string, error) {
		path, err := (&process.Process{Pid: p.pid}).ExeWithContext(s.ctx)
		return strings.TrimSuffix(path, " (deleted)"), err
	})
	if path == wanted {
		return true, nil
	}
	line, err := s.commandLine(p)
	switch {
	// A kernel thread has no command line.
	case line == nil || line.program == "":
		return false, err
	case line.program == wanted:
		return true, nil
	case errors.Is(pathErr, os.ErrPermission):
		return false, errExecutablesHidden
	default:
		return false, pathErr
	}
}

// commandLine returns nil if the command line cannot be read.
func (s *Scan) commandLine(p *scannedProcess) (*commandLine, error) {
	return p.commandLine.get(func() (*commandLine, error) {
		words, err := (&process.Process{Pid: p.pid}).CmdlineSliceWithContext(s.ctx)
		if err != nil {
			return nil, err
		}
		line := &commandLine{}
		if len(words) > 0 {
			line.program = words[0]
			line.text = strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
		}
		line.number = s.history.number(p.pid, line.text)
		return line, nil
	})
}

func (s *Scan) ownedBy(p *scannedProcess, uid uint32) (bool, error) {
	uids, err := p.uids.get(func() ([]uint32, error) { return (&process.Process{Pid: p.pid}).UidsWithContext(s.ctx) })
	// The first is the real uid.
	return len(uids) > 0 && uids[0] == uid, err
}

func (s *Scan) inCgroup(p *scannedProcess, matches func(group string) bool) (bool, error) {
	groups, err := p.cgroups.get(func() (groups []string, err error) {
		text, err := os.ReadFile(s.root.cgroupFile(p.pid))
		for _, group := range parseCgroups(string(text)) {
			groups = append(groups, group)
		}
		return slices.Compact(groups), err
	})
	return slices.ContainsFunc(groups, matches), err
}
