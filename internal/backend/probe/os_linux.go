package probe

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Self is the path of this executable, which is valid even after an upgrade has replaced the file.
func Self() (string, error) { return "/proc/self/exe", nil }

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// timerSlack lets the kernel round a probe's sleeps. The Go runtime's monitor
// otherwise wakes every few microseconds of a read, for a fifth of the probe's time.
const timerSlack = time.Millisecond

// startWithSlack must be called on a locked thread, whose slack the child inherits.
func startWithSlack(start func() error) error {
	// Setting 0 restores the thread's default. A failure only costs time.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0)
	defer unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0) //nolint:errcheck // As above.
	return start()
}

func newPosition() position {
	fd, err := unix.MemfdCreate("probe", unix.MFD_CLOEXEC)
	if err != nil {
		return position{}
	}
	return position{os.NewFile(uintptr(fd), "position")}
}

// nameChild keeps top from listing the probe as "exe".
func nameChild() { _ = os.WriteFile("/proc/self/comm", []byte(helperName), 0) }

// isStopped reports whether a signal has stopped a child of this process.
func isStopped(pid int) bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err == nil && info.Signo != 0
}
