package host

import "time"

const (
	// reapWait is how long the report of an exit waits for a status that only the parent's wait call makes readable.
	reapWait     = 250 * time.Millisecond
	reapInterval = 2 * time.Millisecond
	// daemonMaxAge is how old a process that no poll has seen may be, to count as the daemon that an exited process forked.
	daemonMaxAge = 3 * time.Second
)

// reportExitOrFollowDaemon handles the exit of the current process. If that process has
// exited with status 0 after it forked a daemon, the workload continues with the daemon.
func (f *Follower) reportExitOrFollowDaemon() Observation {
	status := f.awaitExitStatus()
	if status.Succeeded() {
		if daemon, found := f.findDaemon(); found {
			f.follow(daemon)
			return Observation{Instance: daemon.Instance, Generation: f.exits}
		}
	}
	// A watch whose status is still pending outlasts its process.
	watch := f.watch
	f.watch = nil
	exited := f.recordExit()
	f.watch = watch
	return Observation{Exited: exited, ExitStatus: status}
}

func (f *Follower) awaitExitStatus() ExitStatus {
	deadline := time.Now().Add(reapWait)
	for {
		status := f.takeExitStatus()
		if f.watch == nil || time.Now().After(deadline) {
			return status
		}
		time.Sleep(reapInterval)
	}
}

// takeExitStatus closes the watch of the exited process, unless its status is still pending.
func (f *Follower) takeExitStatus() ExitStatus {
	if f.watch == nil {
		return ExitStatus{}
	}
	status, pending := f.watch.readStatus()
	if !pending {
		f.closeWatch()
	}
	return status
}

// findDaemon returns the oldest matching process that the current process has probably left in a new session.
func (f *Follower) findDaemon() (daemon processInfo, found bool) {
	if f.selector == nil || f.selector.PIDFile != "" {
		return daemon, false
	}
	pids, _ := f.scanner.scanAfter(time.Now()).search(f.selector, &f.patternResults)
	for _, pid := range pids {
		process, err := f.root.info(pid)
		if err == nil && f.mayBeDaemon(process) && (!found || process.Start < daemon.Start) {
			daemon = process
			found = true
		}
	}
	return daemon, found
}

func (f *Follower) mayBeDaemon(process processInfo) bool {
	if process.session == f.current.session || process.Start < f.current.Start || process.PID == f.root.Self() {
		return false
	}
	_, isDescendant := f.tree[process.Instance]
	started, err := f.root.startedAt(process.Instance)
	return isDescendant || (err == nil && time.Since(started) < daemonMaxAge)
}

func (f *Follower) recordExit() Instance {
	exited := f.current
	f.setCurrent(processInfo{})
	f.exits++
	if f.tracksOrphans && (exited.group == exited.PID || exited.session == exited.PID) {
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
