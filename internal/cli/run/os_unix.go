//go:build unix

package run

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	forwardedSignals = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}
	childExitSignals = []os.Signal{unix.SIGCHLD}
)

func inOurProcessGroup(pid int) bool {
	group, err := unix.Getpgid(pid)
	return err == nil && group == syscall.Getpgrp()
}

// readAvailable reads the data that is in a pipe now, without waiting for more.
func readAvailable(pipe *os.File, buffer []byte) (n int) {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return 0
	}
	_ = pipe.SetReadDeadline(time.Time{}) // If this fails, the read fails too.
	_ = conn.Read(func(fd uintptr) bool {
		n, _ = unix.Read(int(fd), buffer)
		return true
	})
	return max(n, 0)
}
