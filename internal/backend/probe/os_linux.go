package probe

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// Self is the path of this executable, which is valid even after an upgrade has replaced the file.
func Self() (string, error) { return "/proc/self/exe", nil }

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// startWithSlack must be called on a locked thread, whose timer slack the child inherits.
func startWithSlack(start func() error) error {
	defer host.SetTimerSlack(host.TimerSlack())
	host.SetTimerSlack(host.CoarseTimerSlack)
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
