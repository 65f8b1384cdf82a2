package run

import (
	"os"
	"os/signal"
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
	for _, forwarded := range forwardedSignals {
		// A signal that is ignored, as under nohup, stays ignored, and the command inherits that.
		if !signal.Ignored(forwarded) {
			signal.Notify(s.caught, forwarded)
		}
	}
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
	if !sentToGroup || !inOurProcessGroup(process.Pid) {
		_ = process.Signal(caught) // The process may have just exited.
	}
}

func (s *signals) close() {
	signal.Stop(s.caught)
	signal.Stop(s.internal)
	close(s.internal)
	s.detector.stop()
}

func isTermination(caught os.Signal) bool {
	return caught == syscall.SIGINT || caught == syscall.SIGTERM || caught == syscall.SIGQUIT || caught == syscall.SIGHUP
}
