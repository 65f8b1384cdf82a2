//go:build unix

package run

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	passedSignals = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}
	childSignals  = []os.Signal{unix.SIGCHLD}
)

// bury reports whether a child had exited.
func bury(pid int) bool {
	buried, _ := unix.Wait4(pid, nil, unix.WNOHANG, nil)
	return buried == pid
}

func inOurGroup(pid int) bool {
	theirs, err := unix.Getpgid(pid)
	return err == nil && theirs == syscall.Getpgrp()
}

// readWaiting reads what is in a pipe now.
func readWaiting(pipe *os.File, buffer []byte) (n int) {
	if conn, err := pipe.SyscallConn(); err == nil && pipe.SetReadDeadline(time.Time{}) == nil {
		_ = conn.Read(func(fd uintptr) bool {
			n, _ = unix.Read(int(fd), buffer)
			return true
		})
	}
	return max(n, 0)
}
