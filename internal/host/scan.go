package host

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Scan is one pass over the host's processes, which any number of selectors can search.
// It lists the processes at most once and reads each attribute of a process at most once,
// when a selector first needs it. It is safe for concurrent use.
type Scan struct {
	root Root
	// ctx only points gopsutil at the root. It never ends.
	ctx      context.Context
	began    time.Time
	list     func() ([]scannedProcess, error)
	children func() map[int32][]int32
}

// Scan begins a scan. Use one for all the selectors of a poll.
func (r Root) Scan() *Scan {
	s := &Scan{root: r, ctx: r.Context(context.Background()), began: time.Now()}
	s.list = sync.OnceValues(func() ([]scannedProcess, error) {
		pids, err := process.PidsWithContext(s.ctx)
		return newScannedProcesses(pids), err
	})
	s.children = sync.OnceValue(func() map[int32][]int32 {
		children := map[int32][]int32{}
		for _, info := range s.liveProcesses() {
			children[info.parent] = append(children[info.parent], info.PID)
		}
		return children
	})
	return s
}

// Find returns the pids that match a selector, in ascending order.
func (s *Scan) Find(selector *Selector) ([]int32, error) {
	if selector.PIDFile != "" {
		pid, err := readPIDFile(selector.PIDFile)
		if pid == 0 {
			return nil, err
		}
		return s.root.filterPIDs(selector, pid)
	}
	processes, err := s.list()
	if err != nil {
		return nil, err
	}
	return s.filter(selector, processes)
}

// filterPIDs returns the given pids that match a selector now. It ignores the selector's pid file.
func (r Root) filterPIDs(selector *Selector, pids ...int32) ([]int32, error) {
	return r.Scan().filter(selector, newScannedProcesses(pids))
}

func (s *Scan) filter(selector *Selector, processes []scannedProcess) (pids []int32, err error) {
	var uid uint32
	if selector.User != "" {
		uid, err = selector.User.ID()
		if err != nil {
			return nil, err
		}
	}
	byPath := strings.ContainsRune(selector.Executable, filepath.Separator)
	inCgroup := cgroupMatcher(selector.Cgroup)
	for i := range processes {
		switch p := &processes[i]; {
		case selector.Executable != "" && !byPath && s.name(p) != selector.Executable:
		// Only a process's own user may read its executable's path. Anyone may read its first argument.
		case byPath && s.executable(p) != selector.Executable && s.commandLine(p).program != selector.Executable:
		case selector.Arguments != nil && !s.commandLine(p).matches(selector.Arguments.MatchString):
		case selector.User != "" && !s.ownedBy(p, uid):
		case selector.Cgroup != "" && !slices.ContainsFunc(s.cgroups(p), inCgroup):
		default:
			pids = append(pids, p.pid)
		}
	}
	return pids, nil
}

func (s *Scan) liveProcesses() []processInfo {
	processes, _ := s.list()
	live := make([]processInfo, 0, len(processes))
	for i := range processes {
		if info, err := s.root.info(processes[i].pid); err == nil {
			live = append(live, info)
		}
	}
	return live
}

func (s *Scan) childrenOf(pid int32) []int32 { return s.children()[pid] }

// Scanner shares scans among followers that poll at different times, so that the number
// of scans depends on the poll interval and not on the number of followers.
type Scanner struct {
	root Root

	mu     sync.Mutex
	latest *Scan
}

// NewScanner returns a scanner for all the followers under the root.
func (r Root) NewScanner() *Scanner { return &Scanner{root: r} }

// scanAfter returns a scan that began after the given time. It reuses the latest scan if it can.
func (s *Scanner) scanAfter(after time.Time) *Scan {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil || !s.latest.began.After(after) {
		s.latest = s.root.Scan()
	}
	return s.latest
}
