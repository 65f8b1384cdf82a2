package supervisor

import (
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

// sharedProblems lists a problem once, for as long as any target has it.
type sharedProblems struct {
	mu     sync.Mutex
	counts map[problemKey]int
}

type problemKey struct {
	kind    client.ProblemKind
	subject string
}

// add lists a problem until the returned function is called.
func (s *sharedProblems) add(list *problem.List, key problemKey, detail string) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[problemKey]int{}
	}
	s.counts[key]++
	list.Set(key.kind, key.subject, detail)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.counts[key]--
		if s.counts[key] == 0 {
			delete(s.counts, key)
			list.Clear(key.kind, key.subject)
		}
	}
}

// setProblem replaces the target's problem. Registered targets share a subject, so that users cannot fill the list.
func (t *target) setProblem(err error) {
	key := problemKey{problemKind(err), "target " + t.key.ID}
	if key.kind == client.ProblemLimit || t.registration != nil {
		key.subject = "watchdog"
	}
	t.clearProblem()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.released {
		t.endProblem = t.registry.targetProblems.add(t.registry.Problems, key, err.Error())
	}
}

func (t *target) clearProblem() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.endProblem != nil {
		t.endProblem()
		t.endProblem = nil
	}
}

// listIfHung lists a problem if the returned function is not called soon. A search for a process reads
// other processes' command lines, and that blocks while one of them hangs with its memory locked.
func (r *Registry) listIfHung() (searchEnded func()) {
	removal := make(chan func(), 1)
	timer := time.AfterFunc(maxPollInterval, func() {
		removal <- r.targetProblems.add(r.Problems, problemKey{client.ProblemUnreadable, "process list"},
			"a search for a target's process is blocked: look for a process in state D, which may hang in a driver or a file system")
	})
	return func() {
		if !timer.Stop() {
			(<-removal)()
		}
	}
}
