package host

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/shirou/gopsutil/v4/process"
)

// family is the live processes of one workload. They are noted while their
// parents live, because an orphan no longer shows where it came from.
type family map[Instance]struct{}

func (f family) members() []Instance { return slices.Collect(maps.Keys(f)) }

// refresh forgets the members that have gone, and adds the children of the rest.
func (f family) refresh(ctx context.Context, r Root) {
	if len(f) == 0 {
		return
	}
	childrenOf := r.children(ctx)
	for queue := f.members(); len(queue) > 0; queue = queue[1:] {
		member := queue[0]
		children := childrenOf(member.PID)
		// Checked after the list was read, in case the pid changed hands before.
		if _, err := r.current(member); errors.Is(err, errGone) {
			delete(f, member)
			continue
		}
		for _, pid := range children {
			if child, err := r.info(pid); err == nil && child.parent == member.PID && f.add(child.Instance) {
				queue = append(queue, child.Instance)
			}
		}
	}
}

func (f family) add(member Instance) (added bool) {
	_, known := f[member]
	f[member] = struct{}{}
	return !known
}

// adoptOrphans adds what is left in the process group or session of a leader that
// has just exited, which catches the children that it had no time to be seen with.
// The kernel gives that pid to nobody while any of them lives.
func (f family) adoptOrphans(ctx context.Context, r Root, leader Instance) {
	if _, err := r.info(leader.PID); !errors.Is(err, errGone) {
		return
	}
	for _, orphan := range r.all(ctx) {
		if (orphan.group == leader.PID || orphan.session == leader.PID) && orphan.Start >= leader.Start {
			f.add(orphan.Instance)
		}
	}
}

// all returns every live process.
func (r Root) all(ctx context.Context) []info {
	pids, _ := process.PidsWithContext(r.Context(ctx))
	all := make([]info, 0, len(pids))
	for _, pid := range pids {
		if found, err := r.info(pid); err == nil {
			all = append(all, found)
		}
	}
	return all
}

func (r Root) searchChildren(ctx context.Context) func(pid int32) []int32 {
	children := map[int32][]int32{}
	for _, process := range r.all(ctx) {
		children[process.parent] = append(children[process.parent], process.PID)
	}
	return func(pid int32) []int32 { return children[pid] }
}
