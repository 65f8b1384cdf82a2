package watchdog

import (
	"slices"
	"sync"
	"sync/atomic"
)

// maxBacklog limits the memory used for a subscriber that is blocked.
const maxBacklog = 1 << 18

// subscribers delivers events to each subscriber through a separate queue.
type subscribers struct {
	mu      sync.Mutex
	all     []*subscriber
	dropped atomic.Uint64
}

type subscriber struct {
	handle  func(Event)
	backlog []Event
	// draining is true while a goroutine is delivering the backlog.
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
	for _, sub := range s.all {
		if len(sub.backlog) >= maxBacklog {
			s.dropped.Add(1)
			continue
		}
		sub.backlog = append(sub.backlog, *event)
		if !sub.draining {
			sub.draining = true
			running.Go(func() { s.drain(sub) })
		}
	}
}

func (s *subscribers) drain(sub *subscriber) {
	for event, ok := s.next(sub); ok; event, ok = s.next(sub) {
		// If the handler panics, only this event is lost. The package has no logger to report that to.
		_ = catchPanic(func() error {
			sub.handle(event)
			return nil
		})
	}
}

func (s *subscribers) next(sub *subscriber) (Event, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(sub.backlog) == 0 {
		sub.backlog = nil
		sub.draining = false
		return Event{}, false
	}
	event := sub.backlog[0]
	sub.backlog = sub.backlog[1:]
	return event, true
}
