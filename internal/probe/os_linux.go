package probe

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Self is the path of this executable, which holds even after an upgrade has replaced the file.
func Self() (string, error) { return "/proc/self/exe", nil }

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// prepareChild moves the line to the parent off standard output, where vendors' libraries print.
func prepareChild() (*os.File, error) {
	// Without a name of its own, top would list the probe as "exe".
	_ = os.WriteFile("/proc/self/comm", []byte("devicehealth"), 0)
	fd, err := unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "parent"), unix.Dup2(unix.Stderr, unix.Stdout)
}
