package run

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// signals forwards the signals that did not already reach the command.
// The command stays in our process group, so that the terminal and job control work as usual.
type signals struct {
	command  *command
	detector *groupSignalDetector
	caught   chan os.Signal
	// internal receives the signals that are never forwarded.
	internal chan os.Signal
}

func catchSignals(command *command) *signals {
	s := &signals{
		command: command, detector: &groupSignalDetector{children: command.Children},
		caught: make(chan os.Signal, 16), internal: make(chan os.Signal, 1),
	}
	// Even a signal that was ignored at the start is forwarded, because the command may have set a handler for it.
	signal.Notify(s.caught, forwardedSignals...)
	// Unless SIGPIPE is caught, a write to a closed pipe would end this process before the command.
	signal.Notify(s.internal, append(childExitSignals, syscall.SIGPIPE)...)
	go func() {
		for range s.internal {
			command.ReapOrphans()
		}
	}()
	return s
}

func (s *signals) forward(caught os.Signal) {
	process := s.command.process.Load()
	sentToGroup := s.detector.sentToGroup(caught)
	if process != nil && (!sentToGroup || !inOurProcessGroup(process.Pid)) {
		_ = process.Signal(caught) // The process may have just exited.
	}
}

func (s *signals) close() {
	// The other signals stay caught, so that a late one does not replace the exit status.
	signal.Stop(s.internal)
	close(s.internal)
	s.detector.stop()
}

// ignoredSignals returns the signals that the caller ignores, as nohup does. The command inherits that.
func ignoredSignals() (ignored []syscall.Signal) {
	for number := syscall.Signal(1); number <= maxSignal; number++ {
		// With SIGCHLD ignored, the kernel would discard the command's exit status.
		if ignoredAtStart(number) && !slices.Contains(childExitSignals, os.Signal(number)) {
			ignored = append(ignored, number)
		}
	}
	return ignored
}

func isTermination(caught os.Signal) bool {
	return caught == syscall.SIGINT || caught == syscall.SIGTERM || caught == syscall.SIGQUIT || caught == syscall.SIGHUP
}
