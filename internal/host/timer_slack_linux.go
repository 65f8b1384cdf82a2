package host

import (
	"time"

	"golang.org/x/sys/unix"
)

// A thread's timer slack is how late the kernel may end its sleeps.
const (
	// DefaultTimerSlack is the kernel's.
	DefaultTimerSlack = 50 * time.Microsecond
	// CoarseTimerSlack saves a tenth or more of the CPU time of a Go program that works in short bursts.
	// The runtime's monitor thread otherwise wakes about twenty times in each millisecond of work.
	CoarseTimerSlack = time.Millisecond
)

// TimerSlack returns the calling thread's slack, or 0 if that cannot be read.
func TimerSlack() time.Duration {
	nanoseconds, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	return time.Duration(nanoseconds)
}

// SetTimerSlack sets the slack of the calling thread, and of the threads and processes that it starts. A failure only costs time.
func SetTimerSlack(slack time.Duration) {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
}
