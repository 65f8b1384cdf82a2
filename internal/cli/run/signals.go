package run

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// signals passes on to the command those that have not reached it by themselves.
// It stays in our process group, so that the terminal and job control treat it as they would.
type signals struct {
	family  *family
	witness *witness
	caught  chan os.Signal
	// chores brings the signals that are ours alone.
	chores chan os.Signal
}

func catchSignals(family *family) *signals {
	s := &signals{family: family, witness: &witness{family: family}, caught: make(chan os.Signal, 16), chores: make(chan os.Signal, 1)}
	for _, passed := range passedSignals {
		// One that is ignored, as under nohup, is then ignored by the command too.
		if !signal.Ignored(passed) {
			signal.Notify(s.caught, passed)
		}
	}
	// Unless SIGPIPE is caught, a write to a reader that has gone ends this process before the command.
	signal.Notify(s.chores, append(childSignals, syscall.SIGPIPE)...)
	go func() {
		for range s.chores {
			family.orphans(context.Background())
		}
	}()
	return s
}

func (s *signals) pass(caught os.Signal) {
	if head := s.family.head; !s.witness.saw(caught) || !inOurGroup(head.Pid) {
		_ = head.Signal(caught) // It may just have ended.
	}
}

func (s *signals) close() {
	signal.Stop(s.caught)
	signal.Stop(s.chores)
	close(s.chores)
	s.witness.dismiss()
}

func asksToEnd(caught os.Signal) bool {
	return caught == syscall.SIGINT || caught == syscall.SIGTERM || caught == syscall.SIGQUIT || caught == syscall.SIGHUP
}
