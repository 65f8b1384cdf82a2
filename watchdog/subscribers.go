package watchdog

import (
	"slices"
	"sync"
	"sync/atomic"
)

// maxBacklog bounds the memory that a stuck subscriber can hold.
const maxBacklog = 1 << 18

// subscribers hands events to each subscriber through a backlog of its own.
type subscribers struct {
	mu      sync.Mutex
	all     []*subscriber
	dropped atomic.Uint64
}

type subscriber struct {
	handle  func(Event)
	backlog []Event
	// draining is true while a goroutine works through the backlog.
	draining bool
}

func (s *subscribers) add(handle func(Event)) (cancel func()) {
	added := &subscriber{handle: handle}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, added)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		added.backlog = nil
		s.all = slices.DeleteFunc(s.all, func(other *subscriber) bool { return other == added })
	}
}

func (s *subscribers) publish(event *Event, running *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, to := range s.all {
		if len(to.backlog) >= maxBacklog {
			s.dropped.Add(1)
			continue
		}
		to.backlog = append(to.backlog, *event)
		if !to.draining {
			to.draining = true
			running.Go(func() { s.drain(to) })
		}
	}
}

func (s *subscribers) drain(to *subscriber) {
	for event, ok := s.next(to); ok; event, ok = s.next(to) {
		// A handler's panic costs it that event alone, and there is no one to tell.
		_ = guard(func() error {
			to.handle(event)
			return nil
		})
	}
}

func (s *subscribers) next(to *subscriber) (Event, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(to.backlog) == 0 {
		to.backlog, to.draining = nil, false
		return Event{}, false
	}
	event := to.backlog[0]
	to.backlog = to.backlog[1:]
	return event, true
}
