//go:build unix

package probe

import (
	"os"

	"golang.org/x/sys/unix"
)

// lineToParent moves the line off standard output, where vendors' libraries print.
func lineToParent() (*os.File, error) {
	fd, err := unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "parent"), unix.Dup2(unix.Stderr, unix.Stdout)
}
