package host

import (
	"context"
	"slices"
	"time"
)

// Tree is processes that this one started, with all their descendants. Unlike what
// a selector finds, they are known to be its own to stop.
type Tree struct{ follower Follower }

// NewTree returns a tree with no processes.
func (r Root) NewTree() *Tree { return &Tree{follower: Follower{root: r, family: family{}}} }

// Children returns the pids of this process's children, those that have exited among them.
func (r Root) Children(ctx context.Context) []int32 { return r.children(ctx)(r.Self()) }

// Add takes in children of this process, and reports whether any is alive.
func (t *Tree) Add(pids ...int32) (alive bool) {
	f := &t.follower
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pid := range pids {
		if child, err := f.root.info(pid); err == nil && child.parent == f.root.Self() {
			f.family.add(child.Instance)
			alive = true
		}
	}
	return alive
}

// Stopped notes the new descendants, and reports whether any process is stopped, which the others may well be waiting for.
func (t *Tree) Stopped(ctx context.Context) bool {
	f := &t.follower
	f.mu.Lock()
	defer f.mu.Unlock()
	f.family.refresh(ctx, f.root)
	return slices.ContainsFunc(f.family.members(), func(member Instance) bool {
		now, err := f.root.current(member)
		return err == nil && now.stopped
	})
}

// Stop is [Follower.Stop].
func (t *Tree) Stop(ctx context.Context, grace time.Duration) error {
	_, err := t.follower.Stop(ctx, grace)
	return err
}
