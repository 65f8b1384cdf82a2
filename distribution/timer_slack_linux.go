package distribution

import (
	"os"
	"syscall"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// A thread takes its timer slack from the thread that creates it, and the runtime creates its monitor thread before
// any Go code runs. So the program sets the slack and executes itself again. It keeps its pid, and after an error it goes on.
func init() {
	if host.TimerSlack() >= host.CoarseTimerSlack {
		return
	}
	host.SetTimerSlack(host.CoarseTimerSlack)
	// The kernel ignores the request for a real-time process, which would then execute itself for ever.
	if self, err := os.Executable(); err == nil && host.TimerSlack() >= host.CoarseTimerSlack {
		_ = syscall.Exec(self, os.Args, os.Environ())
	}
}
