package probe

import (
	"os"
	"syscall"
)

// Self is the path of this executable, which holds even after an upgrade has replaced the file.
func Self() (string, error) { return "/proc/self/exe", nil }

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// nameChild keeps top from listing the probe as "exe".
func nameChild() { _ = os.WriteFile("/proc/self/comm", []byte(helperName), 0) }
