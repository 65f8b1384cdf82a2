//go:build !unix

package host

import "syscall"

// These systems cannot suspend a process with a signal.
const (
	suspendSignal  = syscall.Signal(0)
	continueSignal = syscall.Signal(0)
)

func reap(int32) bool { return false }
