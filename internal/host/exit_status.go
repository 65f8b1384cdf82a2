package host

import (
	"fmt"
	"syscall"
)

// signalExitBase is what a shell adds to a signal's number, to make an exit status of it.
const signalExitBase = 128

// ExitStatus is how a process ended. The zero value means that this is unknown.
type ExitStatus struct {
	Known bool
	// Signaled is true if a signal ended the process. Code is then 128 plus the signal's number, as in a shell.
	Signaled bool
	Code     int
}

// Succeeded reports whether the process is known to have exited with status 0.
func (s ExitStatus) Succeeded() bool { return s.Known && s.Code == 0 }

// Terminated reports whether SIGTERM ended the process, or the command of a shell.
func (s ExitStatus) Terminated() bool { return s.Code == signalExitBase+int(syscall.SIGTERM) }

// String completes a sentence that begins with the process.
func (s ExitStatus) String() string {
	switch signal := s.Code - signalExitBase; {
	case s.Signaled:
		return fmt.Sprintf("exited on signal %d (%v)", signal, syscall.Signal(signal))
	case s.Known:
		return fmt.Sprint("exited with status ", s.Code)
	default:
		return "exited"
	}
}
