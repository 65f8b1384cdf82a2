package measure

import (
	"fmt"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// CPUTime returns the total CPU time that running processes have used.
// It reads each process's CPU clock, because /proc has a resolution of only 10 ms.
func CPUTime(pids ...int) (total time.Duration, err error) {
	for _, pid := range pids {
		// This is the clock id that clock_getcpuclockid returns for the process.
		clock := int32(^pid<<3 | 2)
		var used unix.Timespec
		if err := unix.ClockGettime(clock, &used); err != nil {
			return 0, fmt.Errorf("reading the CPU time of process %d: %w", pid, err)
		}
		total += time.Duration(used.Nano())
	}
	return total, nil
}

// PrivateMiB returns the total resident memory of running processes, without their shared pages.
func PrivateMiB(pids ...int) (total float64, err error) {
	for _, pid := range pids {
		memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfoEx()
		if err != nil {
			return 0, fmt.Errorf("reading the memory use of process %d: %w", pid, err)
		}
		total += float64(memory.RSS-memory.Shared) / (1 << 20)
	}
	return total, nil
}
