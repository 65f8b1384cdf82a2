package host

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Stop ends the process and all its descendants, including orphans: SIGTERM first, and
// SIGKILL after the timeout. It returns the pids of the processes when they have all exited.
func (f *Follower) Stop(ctx context.Context, timeout time.Duration) ([]int32, error) {
	if !f.stoppable {
		return nil, errors.New("stop is refused: the process is followed without permission to stop it")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refreshTree()
	// If the process has exited, the check from when it was alive applies to its orphans.
	if f.current.PID != 0 {
		f.stopRefusal = f.checkStopAllowed()
	}
	if f.stopRefusal != nil && len(f.tree) > 0 {
		return nil, fmt.Errorf("stop is refused: %w", f.stopRefusal)
	}
	return f.tree.stop(ctx, f.root, timeout, f.refreshTree)
}

func (f *Follower) refreshTree() {
	if f.current.PID != 0 {
		if _, err := f.root.currentInfo(f.current.Instance); errors.Is(err, errGone) {
			f.recordExit()
		}
	}
	f.addGroupOfExitedLeader()
	f.tree.refresh(f.root, f.root.Scan)
}

// checkStopAllowed checks the current process itself, because any user may be able to write the pid file.
func (f *Follower) checkStopAllowed() error {
	pid := f.current.PID
	owner := &Selector{User: f.selector.User, Cgroup: f.selector.Cgroup}
	if *owner == (Selector{}) {
		return errors.New("the selector has no user or cgroup to check the process against")
	}
	if matches, err := f.root.filterPIDs(owner, pid); len(matches) == 0 {
		return errors.Join(fmt.Errorf("process %d does not belong to the configured user or cgroup", pid), err)
	}
	switch {
	case pid == 1:
		return errors.New("process 1 is the system's init process")
	case f.root.isSelfOrAncestor(pid):
		return fmt.Errorf("process %d is the collector or one of its ancestors", pid)
	case !f.root.sharesPIDNamespace(pid):
		return fmt.Errorf("cannot confirm that process %d is in the collector's pid namespace", pid)
	case f.selector.PIDFile != "":
		return nil
	}
	// Targets that find their processes at the same time share one scan.
	matches, _, err := f.topLevelMatches(f.scanner.scanAfter(time.Now().Add(-time.Second)))
	if len(matches) > 1 {
		return fmt.Errorf("%d unrelated processes match, including %d and %d: make the selector more specific", len(matches), matches[0].PID, matches[1].PID)
	}
	return err
}

func (r Root) isSelfOrAncestor(pid int32) bool {
	for next := r.Self(); next > 0; {
		ancestor, err := r.info(next)
		if err != nil {
			return false
		}
		if ancestor.PID == pid {
			return true
		}
		next = ancestor.parent
	}
	return false
}
