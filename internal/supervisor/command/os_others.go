//go:build !unix

package command

import (
	"os"
	"syscall"
)

func ownSession() *syscall.SysProcAttr { return nil }

func killGroup(leader *os.Process) error { return leader.Kill() }
