package host

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// HowToReadOtherUsers is the advice for a collector for which [MayReadOtherUsers] is false.
const HowToReadOtherUsers = "give the collector CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, as deploy/systemd/jobs.conf does"

// MayReadOtherUsers reports whether this process may read the descriptors and variables of other users' processes.
func MayReadOtherUsers() bool {
	const capDACOverride, capDACReadSearch, capSysPtrace = 1 << 1, 1 << 2, 1 << 19
	_, rest, _ := strings.Cut(ReadText("/proc/self/status"), "CapEff:")
	var capabilities uint64
	_, _ = fmt.Sscanf(rest, "%x", &capabilities) // Without the line there are none.
	return capabilities&capSysPtrace != 0 && capabilities&(capDACOverride|capDACReadSearch) != 0
}

// RunsOwnExecutable reports whether a process is this one, or another with the same executable, such as a probe.
func (r Root) RunsOwnExecutable(pid int32) bool {
	theirs, err := os.Readlink(r.Path("proc", strconv.Itoa(int(pid)), "exe"))
	ours, _ := os.Readlink("/proc/self/exe")
	return err == nil && theirs == ours
}
