package event

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
)

const (
	// sourceCapacity limits the size of one source's waiting events. A source is a user, a configured target, or
	// all devices together.
	sourceCapacity = 10_000
	// An event's size is 1, and 1 more for each textPerSize bytes of text that a workload can choose.
	textPerSize = 256
)

// pool holds the waiting events of sources that share a capacity.
type pool struct {
	capacity, size int
	sources        map[string]*source
	// turns has each source once, in the order in which their next events are taken.
	turns []*source
}

func newPool(capacity int) pool { return pool{capacity: capacity, sources: map[string]*source{}} }

// add returns the events that no longer fit. They belong to the source that uses the most space.
func (p *pool) add(name string, e *Event) (excess []*Event) {
	s := p.sources[name]
	if s == nil {
		s = &source{name: name}
		p.sources[name] = s
		p.turns = append(p.turns, s)
	}
	s.events[importanceOf(e)] = append(s.events[importanceOf(e)], e)
	s.size += sizeOf(e)
	p.size += sizeOf(e)
	for s.size > sourceCapacity {
		excess = append(excess, p.removeFirst(s, s.leastImportant()))
	}
	for p.size > p.capacity {
		largest := slices.MaxFunc(p.turns, func(x, y *source) int { return x.size - y.size })
		excess = append(excess, p.removeFirst(largest, largest.leastImportant()))
		if largest.size == 0 {
			p.turns = slices.DeleteFunc(p.turns, func(other *source) bool { return other == largest })
		}
	}
	return excess
}

// take removes up to limit events: the oldest event of each source in turn.
func (p *pool) take(limit int) []*Event {
	var taken []*Event
	for len(taken) < limit && len(p.turns) > 0 {
		s := p.turns[0]
		p.turns = p.turns[1:]
		taken = append(taken, p.removeFirst(s, s.oldest()))
		if s.size > 0 {
			p.turns = append(p.turns, s)
		}
	}
	return taken
}

func (p *pool) removeFirst(s *source, level importance) *Event {
	e := s.events[level][0]
	s.events[level][0] = nil
	s.events[level] = s.events[level][1:]
	s.size -= sizeOf(e)
	p.size -= sizeOf(e)
	if s.size == 0 {
		delete(p.sources, s.name)
	}
	return e
}

// source holds the waiting events of one source, by importance and then oldest first.
type source struct {
	name   string
	size   int
	events [importanceLevels][]*Event
}

func (s *source) leastImportant() importance {
	return importance(slices.IndexFunc(s.events[:], func(events []*Event) bool { return len(events) > 0 }))
}

// oldest returns the importance of the oldest event.
func (s *source) oldest() importance {
	oldest := s.leastImportant()
	for level, events := range s.events {
		if len(events) > 0 && events[0].Order < s.events[oldest][0].Order {
			oldest = importance(level)
		}
	}
	return oldest
}

// importance is the order in which a source's events are dropped.
type importance int

const (
	// Errors are dropped first, because the verdicts that they cause are separate events.
	importanceError importance = iota
	importanceOther
	importancePermanentFailure
	importanceLevels
)

func importanceOf(e *Event) importance {
	switch {
	case e.Error != nil:
		return importanceError
	case e.permanentFailure():
		return importancePermanentFailure
	default:
		return importanceOther
	}
}

func sizeOf(e *Event) int {
	text := 0
	if e.Error != nil {
		text = len(e.Error.KernelLine)
	}
	if e.Evidence != nil {
		text = len(evidence.JSON(e.Evidence))
	}
	if w := e.Watchdog; w != nil {
		text += len(w.Target) + len(w.Detail) + len(w.Fault.Detail) + len(w.Fault.Device)
		if w.Command != nil {
			text += len(w.Command.Output)
		}
	}
	// One event always fits.
	return min(1+text/textPerSize, sourceCapacity)
}
