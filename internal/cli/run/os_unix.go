//go:build unix

package run

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	forwardedSignals = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGABRT, unix.SIGXCPU}
	childExitSignals = []os.Signal{unix.SIGCHLD}
)

func inOurProcessGroup(pid int) bool {
	group, err := unix.Getpgid(pid)
	return err == nil && group == syscall.Getpgrp()
}

// copyAfterExit leaves a cat process to copy a pipe that background processes still write to.
// It has a session of its own, so that it outlives a terminal for as long as they do.
func copyAfterExit(pipe, destination *os.File) {
	cat := exec.Command("/bin/sh", "-c", "exec cat")
	cat.Stdin, cat.Stdout = pipe, destination
	cat.Dir = "/"
	cat.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_ = cat.Start() // Without it, they get a broken pipe.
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

// killWithGroup makes the end of a command's context kill the processes that it has started, too.
func killWithGroup(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}

func isOwn(file os.FileInfo) bool { return int(file.Sys().(*syscall.Stat_t).Uid) == os.Getuid() }
