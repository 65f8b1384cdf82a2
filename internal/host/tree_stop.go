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
	// leaders holds the members that lead a process group or a session.
	leaders processTree
}

// stop sends SIGTERM to the present members, and SIGKILL to all that remain after the timeout. A process that starts
// in between gets no SIGTERM, because it may be saving the job's work. The stop calls refresh between rounds, and
// returns the pids of all members when the tree is empty.
func (t processTree) stop(ctx context.Context, r Root, timeout time.Duration, refresh func()) ([]int32, error) {
	s := &treeStop{tree: t, root: r, refresh: refresh, seen: processTree{}, leaders: processTree{}}
	s.recordMembers()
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

// update refreshes the tree. It also finds the orphans of a leader that started them just before it exited.
func (s *treeStop) update() {
	s.refresh()
	var exited []Instance
	for leader := range s.leaders {
		if _, alive := s.tree[leader]; !alive {
			exited = append(exited, leader)
			delete(s.leaders, leader)
		}
	}
	s.tree.addGroupOf(s.root, exited...)
	s.recordMembers()
}

func (s *treeStop) recordMembers() {
	for member := range s.tree {
		if !s.seen.add(member) {
			continue
		}
		if info, err := s.root.currentInfo(member); err == nil && info.group == member.PID {
			s.leaders.add(member)
		}
	}
}
