package hungmount

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Dir is a directory with two paths. Its methods are safe for concurrent use.
type Dir struct {
	// Path is for the code under test, which may be another process of the same user. It hangs after [Dir.Hang].
	Path string
	// Direct never hangs. The test and its workloads write their files there.
	Direct string

	tb testing.TB
	// calls run on a thread with its own mount namespace, so that no other program can find the mount and hang too.
	calls chan func()
	// fuse is the descriptor of the mount's connection, or 0.
	fuse int
}

// New returns a directory that works normally. It skips the test unless this user can mount a FUSE file system.
func New(tb testing.TB) *Dir {
	tb.Helper()
	d := &Dir{Direct: tb.TempDir(), tb: tb, calls: make(chan func())}
	go func() {
		// The thread is never unlocked, so it ends with this goroutine.
		runtime.LockOSThread()
		for call := range d.calls {
			call()
		}
	}()
	tb.Cleanup(func() {
		d.Resume()
		close(d.calls)
	})
	if err := d.inNamespace(d.isolate); err != nil {
		tb.Skip("a hung mount needs root and /dev/fuse: ", err)
	}
	return d
}

// Hang blocks every new use of Path until [Dir.Resume].
func (d *Dir) Hang() { require.NoError(d.tb, d.inNamespace(d.mount)) }

// Resume makes Path work again. The calls that were blocked fail.
func (d *Dir) Resume() { require.NoError(d.tb, d.inNamespace(d.unmount)) }

func (d *Dir) inNamespace(call func() error) error {
	result := make(chan error)
	d.calls <- func() { result <- call() }
	return <-result
}

func (d *Dir) isolate() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	d.Path = fmt.Sprintf("/proc/%d/task/%d/root%s", unix.Getpid(), unix.Gettid(), d.Direct)
	return errors.Join(d.mount(), d.unmount())
}

// mount covers the directory with a FUSE file system that has no server.
func (d *Dir) mount() error {
	if d.fuse != 0 {
		return nil
	}
	fuse, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", fuse)
	if err := unix.Mount("hung", d.Direct, "fuse", 0, options); err != nil {
		return errors.Join(err, unix.Close(fuse))
	}
	d.fuse = fuse
	return nil
}

func (d *Dir) unmount() error {
	if d.fuse == 0 {
		return nil
	}
	err := errors.Join(unix.Unmount(d.Direct, unix.MNT_DETACH), unix.Close(d.fuse))
	d.fuse = 0
	return err
}
