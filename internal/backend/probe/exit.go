package probe

import (
	"strings"
	"syscall"
)

// Exit is how a probe ended.
type Exit struct {
	// Killed is true if something outside the probe ended it, so the library is not at fault.
	Killed bool
	// Limit is set if the probe ran out of threads, files or memory. The library is not at fault then either.
	Limit  error
	Detail string
	// Position is the number last given to [Parent.SetPosition], if PositionKnown is true.
	Position      int
	PositionKnown bool
}

func (p *process[Request, Message]) Exit() Exit {
	var exit Exit
	exit.Position, exit.PositionKnown = p.position.read()
	select {
	case <-p.exited:
	default:
		exit.Detail = "it sent something unreadable, or is stuck while exiting"
		return exit
	}
	state := p.cmd.ProcessState
	status, ok := state.Sys().(syscall.WaitStatus)
	exit.Killed = ok && status.Signaled() && status.Signal() == syscall.SIGKILL
	exit.Detail = state.String()
	if output := p.stderr.String(); output != "" {
		exit.Detail += ": " + output
		exit.Limit = limitIn(output)
	}
	return exit
}

// limitMessages has what the Go runtime, the C library and the dynamic loader print when they run out of a resource.
var limitMessages = []struct {
	text string
	err  syscall.Errno
}{
	{"pthread_create failed", syscall.EAGAIN},
	{"failed to create new os thread", syscall.EAGAIN},
	{"too many open files", syscall.EMFILE},
	{"out of memory", syscall.ENOMEM},
	{"cannot allocate memory", syscall.ENOMEM},
	{"failed to reserve", syscall.ENOMEM},
}

func limitIn(output string) error {
	output = strings.ToLower(output)
	for _, message := range limitMessages {
		if strings.Contains(output, message.text) {
			return message.err
		}
	}
	return nil
}
