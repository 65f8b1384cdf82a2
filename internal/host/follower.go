package host

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// pidFileTolerance is how much older than its process a pid file may appear. Start times have a resolution of one second.
const pidFileTolerance = 10 * time.Second

// Observation is the result of one poll of a followed process.
type Observation struct {
	// Instance is zero if no process is running.
	Instance Instance
	// Generation counts the exits so far. A handover between two live processes does not change it.
	Generation int
	// Suspended is true if a signal stopped the process or its cgroup is frozen.
	Suspended bool
	// Exited is the process that has exited since the previous poll, if any.
	Exited Instance
	// OrphansMatch is true if no process is running, but orphans of the previous one match the selector.
	OrphansMatch bool
}

// Follower tracks the process that a selector selects, across exits and restarts.
type Follower struct {
	root     Root
	scanner  *Scanner
	selector *Selector
	// tracksTree is true if descendants may have to be stopped, or could be mistaken for a successor.
	tracksTree bool
	stoppable  bool
	onExit     func()
	pid        atomic.Int32

	mu              sync.Mutex
	current         processInfo
	cancelExitWatch func()
	closed          bool
	tree            processTree
	exits           int
	polledAt        time.Time
	// exitedLeader is a group or session leader that has exited. Its group is searched at the next poll.
	exitedLeader Instance
	// stopRefusal is why the current or previous process must not be stopped. It is nil if a stop is allowed.
	stopRefusal error
	// usedPIDFile is the pid file as it was when it last named the followed process.
	// Until the file is written again, another process with that pid is not a successor.
	usedPIDFile os.FileInfo
}

// Follow returns a follower of the process that the selector selects. Where the system allows,
// it calls onExit as soon as the process exits. [Follower.Stop] fails unless stoppable is true.
func (s *Scanner) Follow(selector *Selector, stoppable bool, onExit func()) *Follower {
	return &Follower{
		root: s.root, scanner: s, selector: selector, onExit: onExit,
		stoppable: stoppable, tracksTree: stoppable || selector.PIDFile == "", tree: processTree{},
	}
}

// FollowInstance returns a follower of one process. It never searches for a successor.
func (r Root) FollowInstance(instance Instance, onExit func()) *Follower {
	f := &Follower{root: r, onExit: onExit}
	f.setCurrent(processInfo{Instance: instance})
	return f
}

// PID returns the pid of the followed process, or 0. It never blocks.
func (f *Follower) PID() int32 { return f.pid.Load() }

// Close stops following. It does not wait for a poll or a stop that is in progress.
func (f *Follower) Close() {
	go func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.closed = true
		f.setCurrent(processInfo{})
	}()
}

func (f *Follower) setCurrent(process processInfo) {
	if f.cancelExitWatch != nil {
		f.cancelExitWatch()
		f.cancelExitWatch = nil
	}
	f.current = process
	f.pid.Store(process.PID)
	if process.PID != 0 && !f.closed {
		f.cancelExitWatch = f.root.watchExit(process.Instance, f.onExit)
	}
}

// Poll finds the process. An exit is always reported alone, and any successor by a later poll.
//
// A search for a new process shares a scan with the other followers. That scan began
// after this follower's previous poll and after scannedAfter, which may be zero.
func (f *Follower) Poll(scannedAfter time.Time) (Observation, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.polledAt.After(scannedAfter) {
		scannedAfter = f.polledAt
	}
	f.polledAt = time.Now()
	scan := func() *Scan { return f.scanner.scanAfter(scannedAfter) }

	if f.current.PID != 0 {
		info, err := f.root.currentInfo(f.current.Instance)
		if errors.Is(err, errGone) {
			return Observation{Exited: f.recordExit()}, nil
		}
		if err != nil {
			return Observation{}, err
		}
		f.current = info
	}
	f.addGroupOfExitedLeader()

	var orphansMatch bool
	var err error
	switch {
	case f.selector == nil:
	case f.selector.PIDFile != "":
		// The file is read even while the process runs: a service may hand over to a successor before it exits.
		err = f.followPIDFile()
	case f.current.PID == 0:
		orphansMatch, err = f.followOldestMatch(scan())
	}
	if err != nil && f.current.PID == 0 {
		return Observation{}, err
	}
	f.tree.refresh(f.root, scan)
	if f.current.PID == 0 {
		return Observation{OrphansMatch: orphansMatch}, nil
	}
	return Observation{Instance: f.current.Instance, Generation: f.exits, Suspended: f.root.suspended(f.current)}, nil
}

func (f *Follower) recordExit() Instance {
	exited := f.current
	f.setCurrent(processInfo{})
	f.exits++
	if f.tracksTree && (exited.group == exited.PID || exited.session == exited.PID) {
		f.exitedLeader = exited.Instance
	}
	return exited.Instance
}

// addGroupOfExitedLeader reads every process. It runs one poll after the exit, so that the exit is reported without delay.
func (f *Follower) addGroupOfExitedLeader() {
	if f.exitedLeader.PID != 0 {
		f.tree.addGroupOf(f.root, f.exitedLeader)
		f.exitedLeader = Instance{}
	}
}

func (f *Follower) followPIDFile() error {
	file, _ := os.Stat(f.selector.PIDFile)
	if file != nil && f.usedPIDFile != nil && os.SameFile(file, f.usedPIDFile) && file.ModTime().Equal(f.usedPIDFile.ModTime()) {
		return nil
	}
	pids, err := f.root.Scan().Find(f.selector)
	if len(pids) == 0 {
		return err
	}
	process, err := f.root.info(pids[0])
	if errors.Is(err, errGone) {
		return nil
	}
	if err != nil {
		return err
	}
	if process.Instance != f.current.Instance {
		if file != nil && f.pidMayBeReused(process.Instance, file) {
			return fmt.Errorf("process %d started after %s was written, so it may be an unrelated process with the same pid", process.PID, f.selector.PIDFile)
		}
		f.follow(process)
	}
	f.usedPIDFile = file
	return nil
}

// pidMayBeReused reports whether a process started after its pid file was written. A step of the wall
// clock has the same effect, so a selector that also matches the program or the cgroup overrides this.
func (f *Follower) pidMayBeReused(instance Instance, file os.FileInfo) bool {
	if f.selector.Executable != "" || f.selector.Arguments != nil || f.selector.Cgroup != "" {
		return false
	}
	started, err := f.root.startedAt(instance)
	return err == nil && started.Sub(file.ModTime()) > pidFileTolerance
}

func (f *Follower) followOldestMatch(scan *Scan) (orphansMatch bool, err error) {
	matches, orphansMatch, err := f.topLevelMatches(scan)
	if len(matches) > 0 {
		f.follow(matches[0])
	}
	return orphansMatch, err
}

func (f *Follower) follow(process processInfo) {
	// A predecessor that is still running, and its children, no longer belong to this workload.
	if f.current.PID != 0 {
		clear(f.tree)
	}
	f.setCurrent(process)
	if f.tracksTree {
		f.tree.add(process.Instance)
	}
	if f.stoppable {
		f.stopRefusal = f.checkStopAllowed()
	}
}

// topLevelMatches returns the matching processes whose parent does not match, oldest first. That excludes
// forked workers. It also excludes the orphans of the previous process, and reports whether any of them match.
func (f *Follower) topLevelMatches(scan *Scan) (matches []processInfo, orphansMatch bool, err error) {
	pids, err := scan.Find(f.selector)
	if len(pids) == 0 {
		return nil, false, err
	}
	// A shared scan can be a poll old, and a pid can have been reused since.
	pids, err = f.root.filterPIDs(f.selector, pids...)
	if err != nil {
		return nil, false, err
	}
	self := f.root.Self()
	for _, pid := range pids {
		process, err := f.root.info(pid)
		if errors.Is(err, errGone) {
			continue
		}
		if err != nil {
			return nil, false, err
		}
		_, inTree := f.tree[process.Instance]
		if inTree && process.Instance != f.current.Instance {
			orphansMatch = true
		} else if pid != self && !slices.Contains(pids, process.parent) {
			matches = append(matches, process)
		}
	}
	slices.SortStableFunc(matches, func(a, b processInfo) int { return cmp.Compare(a.Start, b.Start) })
	return matches, orphansMatch, nil
}
