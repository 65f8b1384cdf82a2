package host

import (
	"errors"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// exitWatch reports the exit of a process that is not a child of this one, and reads its exit status.
type exitWatch struct {
	root     Root
	instance Instance

	mu sync.Mutex
	// cancel is nil unless pidfd is open.
	cancel func()
	pidfd  int
	// events is set only on a kernel whose pidfd has no exit status.
	events *exitEvents
	status ExitStatus
}

// notify calls onExit as soon as the process exits, if a pidfd can be opened. Otherwise
// a poll finds the exit. It does nothing if an earlier call has succeeded.
func (w *exitWatch) notify(onExit func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cancel != nil || !w.root.inOwnPIDNamespace() {
		return
	}
	pidfd, err := unix.PidfdOpen(int(w.instance.PID), 0)
	if err != nil {
		return
	}
	// The pid may have been reused before the pidfd was opened.
	if stat, err := w.root.Stat(w.instance.PID); err == nil && stat.Start == w.instance.Start {
		w.pidfd = pidfd
		w.cancel, _ = onReadable(pidfd, func() {
			// A zombie's status is lost when the parent reaps it, so it is read at once.
			w.readStatus()
			onExit()
		})
	}
	if w.cancel == nil {
		_ = unix.Close(pidfd)
	}
}

// listenForStatus asks an older kernel for the exit status. That adds a little work to
// every start and exit of a process on the host, so it must not be used for thousands of processes.
func (w *exitWatch) listenForStatus() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !pidfdHasExitStatus() && w.root.inOwnPIDNamespace() && w.root.InHostPIDNamespace() {
		w.events = listenForExit(w.instance.PID)
	}
}

// exited reports whether the pidfd shows an exit. Unlike a read of /proc, this needs no free descriptor.
func (w *exitWatch) exited() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cancel == nil {
		return false
	}
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(w.pidfd), Events: unix.POLLIN}}, 0)
	return ready > 0
}

// readStatus returns the status of the exited process. pending is true if it may become known when the parent reaps the process.
func (w *exitWatch) readStatus() (status ExitStatus, pending bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.status.Known {
		return w.status, false
	}
	var isZombie bool
	w.status, isZombie = w.root.zombieStatus(w.instance)
	if !w.status.Known && w.events != nil {
		w.status = w.events.status()
	}
	if w.status.Known || w.cancel == nil {
		return w.status, false
	}
	// From Linux 6.15, any user can read the status of a reaped process through a pidfd.
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	err := unix.IoctlPidfdInfo(w.pidfd, &info)
	if err == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0 {
		w.status = exitStatusOf(unix.WaitStatus(info.Exit_code))
	}
	return w.status, !w.status.Known && (err == nil || (isZombie && errors.Is(err, unix.ESRCH)))
}

func (w *exitWatch) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events.close()
	w.events = nil
	if w.cancel != nil {
		w.cancel()
		w.cancel = nil
		_ = unix.Close(w.pidfd)
	}
}

// zombieStatus reads the status of a process that has exited and has not been reaped.
func (r Root) zombieStatus(instance Instance) (status ExitStatus, isZombie bool) {
	// The kernel shows the status 0 to a user who may not trace the process. Reading this link needs the same right.
	_, linkErr := os.Readlink(r.Path("proc", strconv.Itoa(int(instance.PID)), "exe"))
	stat, err := r.Stat(instance.PID)
	if err != nil || stat.State != 'Z' || stat.Start != instance.Start {
		return ExitStatus{}, false
	}
	if errors.Is(linkErr, os.ErrPermission) {
		return ExitStatus{}, true
	}
	return exitStatusOf(unix.WaitStatus(stat.waitStatus)), true
}

func exitStatusOf(status unix.WaitStatus) ExitStatus {
	if status.Signaled() {
		return ExitStatus{Known: true, Signaled: true, Code: signalExitBase + int(status.Signal())}
	}
	return ExitStatus{Known: true, Code: status.ExitStatus()}
}
