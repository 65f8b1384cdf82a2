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
	// Suspended is true if the whole job is suspended, by a signal or by a frozen cgroup.
	Suspended bool
	// Exited is the process that has exited since the previous poll, if any.
	Exited Instance
	// ExitStatus is how the last process ended. It is reported once, with Exited or by a later poll.
	ExitStatus ExitStatus
	// PIDFileError is why the pid file cannot be used, while the process that it last named still runs.
	PIDFileError error
	// OrphansMatch is true if no process is running, but orphans of the previous one match the selector.
	OrphansMatch bool
}

// Follower tracks the process that a selector selects, across exits and restarts.
type Follower struct {
	root     Root
	scanner  *Scanner
	selector *Selector
	// tracksOrphans is true if orphans may have to be stopped, or could be mistaken for a successor.
	tracksOrphans bool
	stoppable     bool
	onExit        func()
	pid           atomic.Int32
	// members holds the pids in the tree at the last poll that found a process.
	members atomic.Pointer[[]int32]

	mu      sync.Mutex
	current processInfo
	// watch is for the current process, or for the previous one while its exit status is pending. Otherwise it is nil.
	watch    *exitWatch
	closed   bool
	tree     processTree
	exits    int
	polledAt time.Time
	// exitedLeader is a group or session leader that has exited. Its group is searched at the next poll.
	exitedLeader Instance
	// stopRefusal is why the current or previous process must not be stopped. It is nil if a stop is allowed.
	stopRefusal error
	// usedPIDFile is the pid file as it was when it last named the followed process.
	// Until the file is written again, another process with that pid is not a successor.
	usedPIDFile    pidFile
	patternResults patternResults
}

// Follow returns a follower of the process that the selector selects. Where the system allows,
// it calls onExit as soon as the process exits. [Follower.Stop] fails unless stoppable is true.
func (s *Scanner) Follow(selector *Selector, stoppable bool, onExit func()) *Follower {
	return &Follower{
		root: s.root, scanner: s, selector: selector, onExit: onExit,
		stoppable: stoppable, tracksOrphans: stoppable || selector.PIDFile == "", tree: processTree{},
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

// Includes reports whether a pid was among the followed process and its descendants, at the last poll that
// found that process. It never blocks. It is always false for a follower from [Root.FollowInstance].
func (f *Follower) Includes(pid int32) bool {
	members := f.members.Load()
	return members != nil && slices.Contains(*members, pid)
}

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
	f.closeWatch()
	f.current = process
	f.pid.Store(process.PID)
	if process.PID == 0 {
		return
	}
	f.watch = &exitWatch{root: f.root, instance: process.Instance}
	if f.selector != nil && !f.closed {
		f.watch.listenForStatus()
	}
	f.notifyOfExit()
}

func (f *Follower) notifyOfExit() {
	if !f.closed {
		f.watch.notify(f.onExit)
	}
}

func (f *Follower) closeWatch() {
	if f.watch != nil {
		f.watch.close()
		f.watch = nil
	}
}

// Poll finds the process. An exit is always reported alone, and any successor by a later poll.
//
// A search for a new process shares a scan with the other followers. That scan began
// after scannedAfter or, if that is zero, after this follower's previous poll.
func (f *Follower) Poll(scannedAfter time.Time) (Observation, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if scannedAfter.IsZero() {
		scannedAfter = f.polledAt
	}
	f.polledAt = time.Now()
	scan := func() *Scan { return f.scanner.scanAfter(scannedAfter) }

	if f.current.PID != 0 {
		info, err := f.root.currentInfo(f.current.Instance)
		if errors.Is(err, errGone) || (err != nil && f.watch.exited()) {
			return f.reportExitOrFollowDaemon(), nil
		}
		if err != nil {
			return Observation{}, err
		}
		f.current = info
		// These may have failed earlier, at the limit on open files.
		f.notifyOfExit()
		if _, reached := OwnLimit(f.stopRefusal); reached {
			f.stopRefusal = f.checkStopAllowed()
		}
	}
	f.addGroupOfExitedLeader()

	orphansMatch, err := f.search(scan)
	if err != nil && f.current.PID == 0 {
		return Observation{}, err
	}
	f.tree.refresh(f.root, scan)
	if f.current.PID == 0 {
		return Observation{OrphansMatch: orphansMatch, ExitStatus: f.takeExitStatus()}, nil
	}
	f.publishMembers()
	return Observation{Instance: f.current.Instance, Generation: f.exits, Suspended: f.suspended(), PIDFileError: err}, nil
}

// search follows the process that the selector selects now.
func (f *Follower) search(scan func() *Scan) (orphansMatch bool, err error) {
	switch {
	case f.selector == nil:
	case f.selector.PIDFile != "":
		// The file is read even while the process runs: a service may hand over to a successor before it exits.
		err = f.followPIDFile()
	case f.current.PID == 0:
		orphansMatch, err = f.followOldestMatch(scan())
	}
	// An earlier match shows that this workload is not among what is hidden.
	if _, hidden := errors.AsType[hiddenError](err); hidden && f.exits > 0 {
		return orphansMatch, nil
	}
	return orphansMatch, err
}

func (f *Follower) publishMembers() {
	if len(f.tree) == 0 {
		return
	}
	pids := make([]int32, 0, len(f.tree))
	for member := range f.tree {
		pids = append(pids, member.PID)
	}
	f.members.Store(&pids)
}

func (f *Follower) suspended() bool {
	if f.selector != nil {
		return f.tree.suspended(f.root)
	}
	// There can be thousands of followers with no selector, so they read the descendants only of a suspended process.
	if !f.root.suspended(f.current) {
		return false
	}
	tree := processTree{f.current.Instance: {}}
	tree.refresh(f.root, f.root.Scan)
	return tree.suspended(f.root)
}

func (f *Follower) followPIDFile() error {
	file, err := readPIDFile(f.selector.PIDFile)
	if file.pid == 0 || file.unchangedSince(f.usedPIDFile) {
		return err
	}
	process, err := f.root.info(file.pid)
	if errors.Is(err, errGone) {
		return nil
	}
	if err != nil {
		return err
	}
	if matches, err := f.root.filterPIDs(f.selector, file.pid); len(matches) == 0 {
		return err
	}
	if process.Instance != f.current.Instance {
		if err := f.checkPIDNotReused(process.Instance, file.info); err != nil {
			return err
		}
		f.follow(process)
	}
	f.usedPIDFile = file
	return nil
}

// checkPIDNotReused returns an error if a process started after its pid file was written. A step of the wall
// clock has the same effect, so a selector that also matches the program or the cgroup overrides this.
func (f *Follower) checkPIDNotReused(instance Instance, file os.FileInfo) error {
	if f.selector.Executable != "" || f.selector.Arguments != nil || f.selector.Cgroup != "" {
		return nil
	}
	started, err := f.root.startedAt(instance)
	if err == nil && started.Sub(file.ModTime()) > pidFileTolerance {
		return fmt.Errorf("process %d started after %s was written, so it may be an unrelated process with the same pid", instance.PID, f.selector.PIDFile)
	}
	return err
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
	f.tree.add(process.Instance)
	if f.stoppable {
		f.stopRefusal = f.checkStopAllowed()
	}
}

// topLevelMatches returns the matching processes whose parent does not match, oldest first. That excludes
// forked workers. It also excludes the orphans of the previous process, and reports whether any of them match.
func (f *Follower) topLevelMatches(scan *Scan) (matches []processInfo, orphansMatch bool, err error) {
	pids, err := scan.search(f.selector, &f.patternResults)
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
		_, parentMatches := slices.BinarySearch(pids, process.parent)
		if inTree && process.Instance != f.current.Instance {
			orphansMatch = true
		} else if pid != self && !parentMatches {
			matches = append(matches, process)
		}
	}
	slices.SortStableFunc(matches, func(a, b processInfo) int { return cmp.Compare(a.Start, b.Start) })
	return matches, orphansMatch, nil
}
