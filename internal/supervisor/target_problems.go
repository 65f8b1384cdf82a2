package supervisor

import (
	"sync"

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
