//go:build unix

package probe

import (
	"os"

	"golang.org/x/sys/unix"
)

// lineToParent moves the line off standard output, where vendors' libraries print. Its
// other direction is made not to block, so that a request is served by the thread that reads it.
func lineToParent() (in, out *os.File, err error) {
	if err := unix.SetNonblock(unix.Stdin, true); err != nil {
		return nil, nil, err
	}
	fd, err := unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(unix.Stdin), "requests"), os.NewFile(uintptr(fd), "parent"), unix.Dup2(unix.Stderr, unix.Stdout)
}
