package host

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"time"
)

// localRoot is where this process's own children are visible.
const localRoot = Root("/")

// Children tracks the commands that this process starts, and all their descendants.
// Unlike the processes that a selector finds, they need no check before they are stopped.
// A process must have at most one Children, because it reaps every child that it did not start.
type Children struct {
	// adoptsOrphans is true if every orphan that the kernel gives this process came from a command.
	adoptsOrphans bool

	treeMu sync.Mutex
	tree   processTree

	// startedMu is separate so that orphans are reaped during a stop.
	startedMu sync.Mutex
	// started holds the children whose exit status belongs to [Children.Wait].
	started map[int32]bool
}

// NewChildren makes this process the parent of its orphaned descendants, where that is possible.
func NewChildren() *Children {
	c := &Children{tree: processTree{}, started: map[int32]bool{}}
	// After a shell's exec this process has the shell's children, and pid 1 receives everyone's orphans.
	if len(ownChildren()) == 0 && os.Getpid() != 1 {
		c.adoptsOrphans = becomeSubreaper()
	}
	return c
}

func ownChildren() []int32 { return localRoot.childLister(localRoot.Scan)(localRoot.Self()) }

// Start starts a command and adds it to the process tree. The caller must call [Children.Wait].
func (c *Children) Start(command *exec.Cmd) error {
	if err := c.StartHelper(command); err != nil {
		return err
	}
	c.treeMu.Lock()
	defer c.treeMu.Unlock()
	c.addChild(int32(command.Process.Pid))
	return nil
}

// StartHelper starts a command that is not part of the process tree, and so is never stopped with it.
// The caller must call [Children.Wait].
func (c *Children) StartHelper(command *exec.Cmd) error {
	c.startedMu.Lock()
	defer c.startedMu.Unlock()
	if err := command.Start(); err != nil {
		return err
	}
	c.started[int32(command.Process.Pid)] = true
	return nil
}

// Wait waits until a started command has exited.
func (c *Children) Wait(command *exec.Cmd) *os.ProcessState {
	_ = command.Wait() // The error only repeats the process state.
	c.startedMu.Lock()
	defer c.startedMu.Unlock()
	delete(c.started, int32(command.Process.Pid))
	return command.ProcessState
}

// ReapOrphans reaps the exited children that were not started here, and returns the running ones.
func (c *Children) ReapOrphans() (running []int32) {
	c.startedMu.Lock()
	defer c.startedMu.Unlock()
	for _, pid := range ownChildren() {
		if !c.started[pid] && !reap(pid) {
			running = append(running, pid)
		}
	}
	return running
}

// Suspended reports whether the whole process tree is suspended.
func (c *Children) Suspended() bool {
	c.treeMu.Lock()
	defer c.treeMu.Unlock()
	c.addOrphans()
	c.tree.refresh(localRoot, localRoot.Scan)
	return c.tree.suspended(localRoot)
}

// Stop ends the process tree: SIGTERM first, and SIGKILL after the timeout.
// It returns the pids of the processes when they have all exited.
func (c *Children) Stop(ctx context.Context, timeout time.Duration) ([]int32, error) {
	c.treeMu.Lock()
	defer c.treeMu.Unlock()
	refresh := func() {
		c.tree.refresh(localRoot, localRoot.Scan)
		// This comes last, because a process may have started another one just before it exited.
		c.addOrphans()
	}
	c.addOrphans()
	refresh()
	return c.tree.stop(ctx, localRoot, timeout, refresh)
}

func (c *Children) addOrphans() {
	if !c.adoptsOrphans {
		return
	}
	for _, pid := range c.ReapOrphans() {
		c.addChild(pid)
	}
}

func (c *Children) addChild(pid int32) {
	if child, err := localRoot.info(pid); err == nil && child.parent == localRoot.Self() {
		c.tree.add(child.Instance)
	}
}
