package host

import "errors"

// ErrNoOutputFile means that a process's standard output is not a regular file that its user can read.
var ErrNoOutputFile = errors.New("the standard output is not a regular file that the job's user can read")

// Usage holds the counters that show whether a process does something besides waiting.
type Usage struct {
	// Resident is the memory in use, and Written is the total that the process has passed to write calls. Both are in bytes.
	Resident, Written uint64
	// WrittenHidden is true if this user may not read Written.
	WrittenHidden bool
	// CPUSeconds is the total CPU time, and SystemSeconds the part of it in the kernel.
	CPUSeconds, SystemSeconds float64
	// Uninterruptible is true in state D, which is usually a wait for a disk.
	Uninterruptible bool
}
