package run

import "syscall"

// killWithParent kills the command if this process is killed. SIGKILL cannot be caught, so it cannot be forwarded.
func killWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
