package run

import (
	"os"
	"syscall"
)

// The exit statuses that do not come from the command. They are the same as those of timeout(1).
const (
	StatusStalled = 124 + iota
	StatusOwnFailure
	StatusNotRunnable
	StatusNotFound
)

const (
	// signalStatusBase plus a signal's number is the status that a shell gives a process that the signal ended.
	signalStatusBase = 128
	maxSignal        = 64
)

// exit is how the command ended, and how this process ends.
type exit struct {
	status int
	// signalled is true if a signal ended the process, which then had no exit status of its own.
	signalled bool
	// leftProcesses is true if descendants of the command were still running when it ended by itself.
	leftProcesses bool
}

func exitBySignal(signal os.Signal) exit {
	return exit{status: signalStatusBase + int(signal.(syscall.Signal)), signalled: true}
}

func exitOf(status syscall.WaitStatus) exit {
	if status.Signaled() {
		return exitBySignal(status.Signal())
	}
	return exit{status: status.ExitStatus()}
}

// signal returns the signal that ended the command or, for a shell script, its last program.
func (e exit) signal() (signal syscall.Signal, found bool) {
	number := e.status - signalStatusBase
	return syscall.Signal(number), number > 0 && number <= maxSignal
}
