package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// pidFileSlack allows for a start time that is only known to the second.
const pidFileSlack = 10 * time.Second

// Sighting is what a look at a followed process found.
type Sighting struct {
	// Instance is zero if there is no process.
	Instance Instance
	// Generation counts the exits so far, so a handover between live processes does not change it.
	Generation int
	// Stopped is a process that was signalled to stop, or whose cgroup is frozen.
	Stopped bool
	// Exited is the process that this look is the first to miss.
	Exited Instance
	// Remains says that there is no process, but some that the last one left behind still match.
	Remains bool
}

// Follower keeps track of the process that a selector picks, from one instance to the next.
type Follower struct {
	root     Root
	selector *Selector
	// needsFamily is true where descendants are to be stopped, or could pass for a successor.
	needsFamily bool
	exited      func()
	pid         atomic.Int32

	mu     sync.Mutex
	pinned info
	unpin  func()
	closed bool
	family family
	exits  int
	// remains is true if this look's search passed over a match as left behind.
	remains bool
	// deadLeader has exited, and its group has yet to be searched.
	deadLeader Instance
	// checked is why the pinned process, or the last, may not be stopped.
	checked error
	// spent is the pid file as it was when it last named the pinned process. Until
	// it is written again, whoever has that pid next is a stranger.
	spent os.FileInfo
}

// Follow returns a follower that calls exited, where it can, the moment its process exits.
// Only one that is stoppable may be told to Stop.
func (r Root) Follow(selector *Selector, stoppable bool, exited func()) *Follower {
	return &Follower{root: r, selector: selector, needsFamily: stoppable || selector.PIDFile == "", exited: exited, family: family{}}
}

// FollowInstance returns a follower of one process, which has no successor.
func (r Root) FollowInstance(instance Instance, exited func()) *Follower {
	f := &Follower{root: r, exited: exited}
	f.pin(info{Instance: instance})
	return f
}

// OwnedBy reports whether a user started a process.
func (r Root) OwnedBy(ctx context.Context, pid int32, uid uint32) bool {
	return ownedBy(r.Context(ctx), &process.Process{Pid: pid}, uid)
}

// PID returns the pid of the process that is followed now, or 0. It never blocks.
func (f *Follower) PID() int32 { return f.pid.Load() }

// Close lets go of the process, without waiting for a look or a stop under way.
func (f *Follower) Close() {
	go func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.closed = true
		f.pin(info{})
	}()
}

func (f *Follower) pin(process info) {
	if f.unpin != nil {
		f.unpin()
	}
	f.pinned, f.unpin = process, nil
	f.pid.Store(process.PID)
	if process.PID != 0 && !f.closed {
		f.unpin = f.root.onExit(process.Instance, f.exited)
	}
}

// Look finds the process. An exit is always reported by itself, before any successor.
func (f *Follower) Look(ctx context.Context) (Sighting, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pinned.PID != 0 {
		now, err := f.root.current(f.pinned.Instance)
		if errors.Is(err, errGone) {
			return Sighting{Exited: f.bury()}, nil
		} else if err != nil {
			return Sighting{}, err
		}
		f.pinned = now
	}
	f.adoptOrphans(ctx)
	f.remains = false
	// A pid file is read even so: a service may hand over to a successor before it exits.
	if f.selector != nil && (f.pinned.PID == 0 || f.selector.PIDFile != "") {
		if err := f.find(ctx); err != nil && f.pinned.PID == 0 {
			return Sighting{}, err
		}
	}
	if f.needsFamily {
		f.family.refresh(ctx, f.root)
	}
	if f.pinned.PID == 0 {
		return Sighting{Remains: f.remains}, nil
	}
	return Sighting{Instance: f.pinned.Instance, Generation: f.exits, Stopped: f.pinned.stopped || f.root.frozen(f.pinned.PID)}, nil
}

func (f *Follower) bury() Instance {
	dead := f.pinned
	f.pin(info{})
	f.exits++
	if f.needsFamily && (dead.group == dead.PID || dead.session == dead.PID) {
		f.deadLeader = dead.Instance
	}
	return dead.Instance
}

// adoptOrphans searches every process, which is why the exit is reported first.
func (f *Follower) adoptOrphans(ctx context.Context) {
	if f.deadLeader.PID != 0 {
		f.family.adoptOrphans(ctx, f.root, f.deadLeader)
		f.deadLeader = Instance{}
	}
}

func (f *Follower) find(ctx context.Context) error {
	var file os.FileInfo
	if f.selector.PIDFile != "" {
		file, _ = os.Stat(f.selector.PIDFile)
		if file != nil && f.spent != nil && os.SameFile(file, f.spent) && file.ModTime().Equal(f.spent.ModTime()) {
			return nil
		}
	}
	heads, err := f.heads(ctx)
	if err != nil || len(heads) == 0 {
		return err
	}
	head := heads[0]
	if head.Instance != f.pinned.Instance {
		if file != nil && f.startedAfter(head.Instance, file) {
			return fmt.Errorf("process %d began after %s was written, so it may only have the same pid", head.PID, f.selector.PIDFile)
		}
		// A predecessor that is still there, and its children, are no longer this workload.
		if f.pinned.PID != 0 {
			f.family = family{}
		}
		f.pin(head)
		if f.needsFamily {
			f.checked = f.mayStop(ctx)
			f.family.add(head.Instance)
		}
	}
	f.spent = file
	return nil
}

// heads returns the matching processes that are not the children of another, as
// forked workers are, with the oldest first.
func (f *Follower) heads(ctx context.Context) ([]info, error) {
	pids, err := f.root.Find(ctx, f.selector)
	if err != nil {
		return nil, err
	}
	var heads []info
	for _, pid := range pids {
		found, err := f.root.info(pid)
		if errors.Is(err, errGone) {
			continue
		} else if err != nil {
			return nil, err
		}
		_, kin := f.family[found.Instance]
		leftOver := kin && found.Instance != f.pinned.Instance
		if f.selector.PIDFile != "" || (!leftOver && pid != f.root.Self() && !slices.Contains(pids, found.parent)) {
			heads = append(heads, found)
		} else if leftOver {
			f.remains = true
		}
	}
	slices.SortStableFunc(heads, func(a, b info) int { return cmp.Compare(a.Start, b.Start) })
	return heads, nil
}

// startedAfter is only a doubt, since a step of the wall clock looks the same. A
// match on the program settles it.
func (f *Follower) startedAfter(instance Instance, file os.FileInfo) bool {
	if f.selector.Executable != "" || f.selector.Arguments != nil || f.selector.Cgroup != "" {
		return false
	}
	started, err := f.root.startedAt(instance)
	return err == nil && started.Sub(file.ModTime()) > pidFileSlack
}
