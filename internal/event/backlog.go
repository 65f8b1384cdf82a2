package event

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// backlog is the events that the consumer has yet to take, oldest first.
type backlog struct {
	capacity int
	events   []*Event
	// offered counts the events at the front that the consumer may have seen.
	// They must not change, since a repeat carries the same id.
	offered int
	// foldable finds the error, not yet offered, that a like one is counted on.
	foldable map[errorKey]*Event

	sequence uint64
	dropped  uint64
}

type errorKey struct {
	device, code, class string
	replayed, notice    bool
	owner               device.Owner
	allocation          device.Allocation
}

func keyOf(e *Event) errorKey {
	return errorKey{e.Error.DeviceID, e.Error.Code, e.Error.Class, e.Error.Replayed, e.Error.Notice, e.Error.Owner, e.Error.Allocation}
}

func (b *backlog) add(e *Event, now time.Time) {
	e.Count = max(e.Count, 1)
	if e.Error != nil {
		if like := b.foldable[keyOf(e)]; like != nil {
			if like.Count += e.Count; like.Error.PID != e.Error.PID {
				// A copy, since the store may be writing the original.
				several := *like.Error
				several.PID, several.Executable, like.Error = 0, "", &several
			}
			return
		}
		if b.foldable == nil {
			b.foldable = map[errorKey]*Event{}
		}
		b.foldable[keyOf(e)] = e
	}
	b.sequence++
	if e.Sequence, e.Observed = b.sequence, now; e.UID == "" {
		e.UID = uuid.NewString()
	}
	if b.events = append(b.events, e); len(b.events) > b.capacity {
		b.dropOne()
	}
}

// dropOne drops the oldest of the least important: errors, whose verdicts are
// events of their own, go first, and permanent failures last.
func (b *backlog) dropOne() {
	waiting := b.events[b.offered:]
	index := slices.IndexFunc(waiting, func(e *Event) bool { return e.Error != nil })
	if index >= 0 {
		delete(b.foldable, keyOf(waiting[index]))
	} else {
		index = max(0, slices.IndexFunc(waiting, func(e *Event) bool { return !e.permanentFailure() }))
	}
	b.dropped += uint64(waiting[index].Count)
	b.events = slices.Delete(b.events, b.offered+index, b.offered+index+1)
}

// offer returns the oldest events, which stay until they are removed.
func (b *backlog) offer(most int) []*Event {
	for ; b.offered < min(most, len(b.events)); b.offered++ {
		if e := b.events[b.offered]; e.Error != nil {
			delete(b.foldable, keyOf(e))
		}
	}
	return slices.Clone(b.events[:b.offered])
}

// removeOffered forgets the events last offered, and counts them if they were refused.
func (b *backlog) removeOffered(refused bool) {
	if refused {
		for _, e := range b.events[:b.offered] {
			b.dropped += uint64(e.Count)
		}
	}
	b.events, b.offered = slices.Delete(b.events, 0, b.offered), 0
}
