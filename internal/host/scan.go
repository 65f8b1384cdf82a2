package host

import (
	"context"
	"errors"
	"os"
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
	history  *argumentHistory

	// These are set by list. linesBefore is the highest number in the history before this scan read any command line.
	incomplete  bool
	linesBefore uint64
}

// Scan begins a scan. Use one for all the selectors of a poll.
func (r Root) Scan() *Scan { return r.scanWith(newArgumentHistory()) }

func (r Root) scanWith(history *argumentHistory) *Scan {
	s := &Scan{root: r, ctx: r.Context(context.Background()), began: time.Now(), history: history}
	s.list = sync.OnceValues(func() ([]scannedProcess, error) {
		pids, err := process.PidsWithContext(s.ctx)
		s.incomplete = r.hidesProcesses(pids)
		s.linesBefore = history.keepOnly(pids)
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

// Find returns the pids that match a selector, in ascending order. It returns an error if a limit kept it from
// reading a process, or if nothing matches but a process that this user may not read could.
func (s *Scan) Find(selector *Selector) ([]int32, error) {
	if selector.PIDFile == "" {
		return s.search(selector, &patternResults{})
	}
	file, err := readPIDFile(selector.PIDFile)
	if file.pid == 0 {
		return nil, err
	}
	return s.root.filterPIDs(selector, file.pid)
}

// search is Find for a selector with no pid file. It uses and updates the results of the selector's previous search.
func (s *Scan) search(selector *Selector, results *patternResults) ([]int32, error) {
	processes, err := s.list()
	if err != nil {
		return nil, err
	}
	pids, err := s.filter(selector, processes, results)
	if len(pids) == 0 && err == nil && s.incomplete && !selector.User.isCurrent() {
		return nil, errProcessesHidden
	}
	return pids, err
}

// filterPIDs returns the given pids that match a selector now. It ignores the selector's pid file.
func (r Root) filterPIDs(selector *Selector, pids ...int32) ([]int32, error) {
	return r.Scan().filter(selector, newScannedProcesses(pids), &patternResults{})
}

func (s *Scan) filter(selector *Selector, processes []scannedProcess, results *patternResults) (pids []int32, err error) {
	newResults := patternResults{testedUpTo: s.linesBefore, matched: map[int32]bool{}}
	conditions, err := s.conditions(selector, results, &newResults)
	if err != nil {
		return nil, err
	}
	var hidden error
	for i := range processes {
		matches, err := meetsAll(&processes[i], conditions)
		switch {
		case matches:
			pids = append(pids, processes[i].pid)
		case err == nil:
		case errors.Is(err, errExecutablesHidden):
			hidden = err
		case errors.Is(err, os.ErrPermission):
			hidden = errProcessesHidden
		default:
			return nil, err
		}
	}
	*results = newResults
	if len(pids) == 0 {
		return nil, hidden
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
	root    Root
	history *argumentHistory

	mu     sync.Mutex
	latest *Scan
}

// NewScanner returns a scanner for all the followers under the root.
func (r Root) NewScanner() *Scanner { return &Scanner{root: r, history: newArgumentHistory()} }

// scanAfter returns a scan that began after the given time. It reuses the latest scan if it can.
func (s *Scanner) scanAfter(after time.Time) *Scan {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil || !s.latest.began.After(after) {
		s.latest = s.root.scanWith(s.history)
	}
	return s.latest
}
