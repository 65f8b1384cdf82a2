package host

import (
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
	commandLine cached[commandLine]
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
}

func (c *cached[T]) get(read func() T) T {
	c.once.Do(func() { c.value = read() })
	return c.value
}

type commandLine struct {
	readable bool
	// program is the first word. text is all the words, joined by spaces.
	program, text string
}

func (c commandLine) matches(match func(string) bool) bool { return c.readable && match(c.text) }

// name is the name that ps shows.
func (s *Scan) name(p *scannedProcess) string {
	return p.name.get(func() string {
		name, _ := (&process.Process{Pid: p.pid}).NameWithContext(s.ctx)
		return name
	})
}

func (s *Scan) executable(p *scannedProcess) string {
	return p.executable.get(func() string {
		path, _ := (&process.Process{Pid: p.pid}).ExeWithContext(s.ctx)
		return strings.TrimSuffix(path, " (deleted)")
	})
}

func (s *Scan) commandLine(p *scannedProcess) commandLine {
	return p.commandLine.get(func() commandLine {
		words, err := (&process.Process{Pid: p.pid}).CmdlineSliceWithContext(s.ctx)
		line := commandLine{readable: err == nil}
		if len(words) > 0 {
			line.program = words[0]
			line.text = strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
		}
		return line
	})
}

func (s *Scan) ownedBy(p *scannedProcess, uid uint32) bool {
	uids := p.uids.get(func() []uint32 {
		uids, _ := (&process.Process{Pid: p.pid}).UidsWithContext(s.ctx)
		return uids
	})
	// The first is the real uid.
	return len(uids) > 0 && uids[0] == uid
}

func (s *Scan) cgroups(p *scannedProcess) []string {
	return p.cgroups.get(func() (groups []string) {
		for _, group := range s.root.cgroups(p.pid) {
			groups = append(groups, group)
		}
		return slices.Compact(groups)
	})
}
