package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"
)

const (
	stopPoll = 20 * time.Millisecond
	// killPatience is how long a killed process has to go. Freeing much memory takes a while.
	killPatience = time.Minute
)

// Stop ends the process and all its descendants, even those that it has left
// behind: SIGTERM, and after a grace SIGKILL. It returns their pids once they are gone.
func (f *Follower) Stop(ctx context.Context, grace time.Duration) ([]int32, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// What a process leaves behind stands or falls with the check that it had while it lived.
	if f.survey(ctx); f.pinned.PID != 0 {
		f.checked = f.mayStop(ctx)
	}
	if f.checked != nil && len(f.family) > 0 {
		return nil, fmt.Errorf("stop is refused: %w", f.checked)
	}

	signalled := map[Instance]syscall.Signal{}
	var pids []int32
	for began := time.Now(); len(f.family) > 0; f.survey(ctx) {
		signal := syscall.SIGTERM
		if waited := time.Since(began); waited > grace+killPatience {
			return pids, fmt.Errorf("%d processes are still there %v after SIGKILL", len(f.family), killPatience)
		} else if waited >= grace {
			signal = syscall.SIGKILL
		}
		for member := range f.family {
			if signalled[member] == signal {
				continue
			}
			if err := f.root.signal(member, signal); err != nil {
				return pids, fmt.Errorf("process %d cannot be signalled: %w", member.PID, err)
			}
			signalled[member], pids = signal, append(pids, member.PID)
		}
		select {
		case <-time.After(stopPoll):
		case <-ctx.Done():
			return pids, ctx.Err()
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids), nil
}

func (f *Follower) survey(ctx context.Context) {
	if f.pinned.PID != 0 {
		if _, err := f.root.current(f.pinned.Instance); errors.Is(err, errGone) {
			f.bury()
		}
	}
	f.adoptOrphans(ctx)
	f.family.refresh(ctx, f.root)
}

// mayStop checks the pinned process itself, because whatever named it may be anyone's to write.
func (f *Follower) mayStop(ctx context.Context) error {
	pid, s := f.pinned.PID, f.selector
	if s.User == "" && s.Cgroup == "" {
		return errors.New("neither a user nor a cgroup says whose process it must be")
	}
	if matching, err := f.root.matching(ctx, &Selector{User: s.User, Cgroup: s.Cgroup}, pid); len(matching) == 0 {
		return errors.Join(fmt.Errorf("process %d is not the configured user's, or not in the configured cgroup", pid), err)
	}
	if pid == 1 {
		return errors.New("process 1 is the system's init")
	}
	for ancestor, err := f.root.info(f.root.Self()); err == nil; ancestor, err = f.root.info(ancestor.parent) {
		if ancestor.PID == pid {
			return fmt.Errorf("process %d is the collector, or what started it", pid)
		}
		if ancestor.parent <= 0 {
			break
		}
	}
	if !f.root.sharesNamespace(pid) {
		return fmt.Errorf("process %d is not known to be in the collector's pid namespace", pid)
	}
	if s.PIDFile != "" {
		return nil
	}
	heads, err := f.heads(ctx)
	if len(heads) > 1 {
		return fmt.Errorf("%d unrelated processes match, among them %d and %d: narrow the selector", len(heads), heads[0].PID, heads[1].PID)
	}
	return err
}
