//go:build unix

package command

import (
	"os"
	"syscall"
)

// ownSession keeps a signal to the collector's group from reaching a workload that the command starts.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func killGroup(leader *os.Process) error { return syscall.Kill(-leader.Pid, syscall.SIGKILL) }
