//go:build unix

package probe

import (
	"os"

	"golang.org/x/sys/unix"
)

// pipesToParent moves the messages off standard output, where vendors' libraries print. It makes standard
// input non-blocking, so that the thread that reads a request also serves it.
func pipesToParent() (in, out *os.File, err error) {
	if err := unix.SetNonblock(unix.Stdin, true); err != nil {
		return nil, nil, err
	}
	fd, err := unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(unix.Stdin), "requests"), os.NewFile(uintptr(fd), "parent"), unix.Dup2(unix.Stderr, unix.Stdout)
}
