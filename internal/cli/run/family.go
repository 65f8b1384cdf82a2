package run

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const thisHost = host.Root("/")

// family is the command's process and all that came from it.
type family struct {
	tree *host.Tree
	// adopts is true if every orphan that the system gives us is the command's.
	adopts bool
	// exits gives the exit status of each start.
	exits chan int

	mu   sync.Mutex
	head *os.Process
	// helper is the pid of our other child, which is none of the command's.
	helper int
}

func newFamily(ctx context.Context) *family {
	// After a shell's exec we have its children, and as init we are given everyone's orphans.
	alone := len(thisHost.Children(ctx)) == 0 && os.Getpid() != 1
	return &family{tree: thisHost.NewTree(), adopts: alone && adoptOrphans(), exits: make(chan int, 1)}
}

func (f *family) start(command *exec.Cmd) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	command.SysProcAttr = childAttributes()
	if err := command.Start(); err != nil {
		return err
	}
	f.head = command.Process
	f.tree.Add(int32(f.head.Pid))
	go func() {
		_ = command.Wait() // The state says all.
		if status := command.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			f.exits <- signalled + int(status.Signal())
		} else {
			f.exits <- status.ExitStatus()
		}
	}()
	return nil
}

// startHelper starts a child that is neither stopped with the command nor taken for an orphan.
func (f *family) startHelper(command *exec.Cmd) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := command.Start()
	if err == nil {
		f.helper = command.Process.Pid
	}
	return err
}

// orphans buries those that have exited, and returns the rest.
func (f *family) orphans(ctx context.Context) []int32 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(thisHost.Children(ctx), func(pid int32) bool {
		return int(pid) == f.helper || (f.head != nil && int(pid) == f.head.Pid) || bury(int(pid))
	})
}

// gather reports whether there is any orphan of the command's.
func (f *family) gather(ctx context.Context) bool { return f.adopts && f.tree.Add(f.orphans(ctx)...) }

func (f *family) stopped(ctx context.Context) bool {
	f.gather(ctx)
	return f.tree.Stopped(ctx)
}

// stop also ends what a process starts as it dies.
func (f *family) stop(ctx context.Context, grace time.Duration) error {
	f.gather(ctx)
	for killAt := time.Now().Add(grace); ; {
		if err := f.tree.Stop(ctx, time.Until(killAt)); err != nil || !f.gather(ctx) {
			return err
		}
	}
}
