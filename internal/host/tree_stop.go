package host

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"
)

const (
	stopPollInterval = 20 * time.Millisecond
	// longestStopRound is the most that one round counts toward a timeout.
	// After a longer round this process was suspended, and the job probably was too.
	longestStopRound = time.Second
	// killTimeout is how long a process may take to exit after SIGKILL. Freeing a lot of memory is slow.
	killTimeout = time.Minute
)

// treeStop is one stop of a process tree.
type treeStop struct {
	tree    processTree
	root    Root
	refresh func()
	// seen holds every process that has been a member during the stop.
	seen processTree
	// ownGroups holds the ids of the process groups and sessions that contain only the job's processes.
	ownGroups map[int32]bool
}

// stop sends SIGTERM to the present members, and SIGKILL to all that remain after the timeout. A process that starts
// in between gets no SIGTERM, because it may be saving the job's work. The stop calls refresh between rounds, and
// returns the pids of all members when the tree is empty.
func (t processTree) stop(ctx context.Context, r Root, timeout time.Duration, refresh func()) ([]int32, error) {
	s := &treeStop{tree: t, root: r, refresh: refresh, seen: processTree{}}
	if len(t) > 0 {
		s.findOwnGroups()
		// The search takes a while on a large host.
		s.update()
	}
	err := s.run(ctx, timeout)
	var pids []int32
	for member := range s.seen {
		pids = append(pids, member.PID)
	}
	slices.Sort(pids)
	return pids, err
}

func (s *treeStop) run(ctx context.Context, timeout time.Duration) error {
	// SIGCONT lets a stopped process handle its SIGTERM.
	stopped := s.stoppedMembers()
	if err := s.signalAll(syscall.SIGTERM); err != nil {
		return err
	}
	for _, member := range stopped {
		_ = s.root.signal(member, continueSignal) // If this fails, SIGKILL will too.
	}
	for waited := time.Duration(0); len(s.tree) > 0; {
		roundBegan := time.Now()
		if waited > timeout+killTimeout {
			return fmt.Errorf("%d processes are still running %v after SIGKILL", len(s.tree), killTimeout)
		}
		if waited >= timeout {
			if err := s.kill(); err != nil {
				return err
			}
		}
		select {
		case <-time.After(stopPollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
		s.update()
		waited += min(time.Since(roundBegan), longestStopRound)
	}
	return nil
}

func (s *treeStop) stoppedMembers() []Instance {
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.tree)), func(member Instance) bool {
		info, err := s.root.currentInfo(member)
		return err != nil || !info.stopped
	})
}

// kill first suspends the members and lists their children. Otherwise a child that has just started would be lost with its parent.
func (s *treeStop) kill() error {
	const maxListings = 10
	for range maxListings {
		known := len(s.seen)
		_ = s.signalAll(suspendSignal) // If this fails, SIGKILL will too.
		s.update()
		if len(s.seen) == known {
			break
		}
	}
	return s.signalAll(syscall.SIGKILL)
}

// signalAll fails only if no member can be signalled. A member of another user, as under sudo, often ends with the rest.
func (s *treeStop) signalAll(signal syscall.Signal) error {
	var failure error
	signalled := false
	for member := range s.tree {
		if err := s.root.signal(member, signal); err != nil {
			failure = fmt.Errorf("cannot signal process %d: %w", member.PID, err)
		} else {
			signalled = true
		}
	}
	if signalled {
		return nil
	}
	return failure
}

func (s *treeStop) findOwnGroups() {
	s.ownGroups = s.recordMembers()
	members := map[int32]bool{}
	for member := range s.tree {
		members[member.PID] = true
	}
	for _, process := range s.root.Scan().liveProcesses() {
		// A member may have started a process since the last refresh.
		if !members[process.PID] && !members[process.parent] {
			delete(s.ownGroups, process.group)
			delete(s.ownGroups, process.session)
		}
	}
}

// update refreshes the tree. A member may have started a process just before it exited, so
// when the last known process of one of the job's own groups is gone, the group is searched.
func (s *treeStop) update() {
	s.refresh()
	occupied := s.recordMembers()
	emptied := maps.Clone(s.ownGroups)
	maps.DeleteFunc(emptied, func(id int32, _ bool) bool { return occupied[id] })
	if len(emptied) == 0 {
		return
	}
	for _, process := range s.root.Scan().liveProcesses() {
		if emptied[process.group] || emptied[process.session] {
			s.tree.add(process.Instance)
		}
	}
	// The id of an empty group can be used again by anyone.
	occupied = s.recordMembers()
	maps.DeleteFunc(s.ownGroups, func(id int32, _ bool) bool { return emptied[id] && !occupied[id] })
}

// recordMembers adds the members to seen, and returns the ids of their process groups and sessions.
func (s *treeStop) recordMembers() map[int32]bool {
	groups := map[int32]bool{}
	for member := range s.tree {
		s.seen.add(member)
		info, err := s.root.currentInfo(member)
		if err == nil {
			groups[info.group] = true
			groups[info.session] = true
		}
	}
	// The id is 0 if it belongs to another pid namespace, or if the system does not give it.
	delete(groups, 0)
	return groups
}
