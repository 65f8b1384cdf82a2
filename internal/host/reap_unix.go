//go:build unix

package host

import "golang.org/x/sys/unix"

const (
	suspendSignal  = unix.SIGSTOP
	continueSignal = unix.SIGCONT
)

// reap collects the exit status of a child that has exited, and reports whether it did.
func reap(pid int32) bool {
	reaped, _ := unix.Wait4(int(pid), nil, unix.WNOHANG, nil)
	return reaped == int(pid)
}
