package host

import (
	"errors"
	"maps"
	"slices"
)

// processTree is the set of live processes of one workload. A process is added while
// its parent is alive, because the kernel does not record an orphan's original parent.
type processTree map[Instance]struct{}

// add reports whether the process is new to the tree.
func (t processTree) add(member Instance) bool {
	_, known := t[member]
	t[member] = struct{}{}
	return !known
}

// refresh removes the members that have exited and adds the children of the others.
// It calls scan only if the system cannot list a process's children directly.
func (t processTree) refresh(r Root, scan func() *Scan) {
	queue := slices.Collect(maps.Keys(t))
	if len(queue) == 0 {
		return
	}
	childrenOf := r.childLister(scan)
	for ; len(queue) > 0; queue = queue[1:] {
		member := queue[0]
		children := childrenOf(member.PID)
		// This check follows the listing, in case the pid was reused before the listing.
		if _, err := r.currentInfo(member); errors.Is(err, errGone) {
			delete(t, member)
			continue
		}
		for _, pid := range children {
			child, err := r.info(pid)
			if err != nil || child.parent != member.PID {
				continue
			}
			if t.add(child.Instance) {
				queue = append(queue, child.Instance)
			}
		}
	}
}

// suspended reports whether the whole job is suspended, by a signal or by a frozen cgroup. Call it after refresh.
//
// Only members with no children are checked, because a shell or a launcher just waits for its workers. A
// suspended process also stands for its helpers, such as data loaders: the descendants in its process group.
func (t processTree) suspended(r Root) bool {
	members := make(map[int32]processInfo, len(t))
	hasChildren := map[int32]bool{}
	for member := range t {
		if info, err := r.currentInfo(member); err == nil {
			members[info.PID] = info
			hasChildren[info.parent] = true
		}
	}
	for _, member := range members {
		if hasChildren[member.PID] {
			continue
		}
		for !r.suspended(member) {
			parent, found := members[member.parent]
			if !found || parent.group != member.group {
				return false
			}
			member = parent
		}
	}
	return len(members) > 0
}

// addGroupOf adds the processes that remain in the process group or session of a leader that
// has just exited. This finds the children that started after the last refresh. The kernel
// does not reuse the leader's pid while any of them is alive.
func (t processTree) addGroupOf(r Root, leader Instance) {
	if _, err := r.info(leader.PID); !errors.Is(err, errGone) {
		return
	}
	for _, orphan := range r.Scan().liveProcesses() {
		if (orphan.group == leader.PID || orphan.session == leader.PID) && orphan.Start >= leader.Start {
			t.add(orphan.Instance)
		}
	}
}
