package event

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// backlog holds the events that the consumer has not accepted yet, oldest first.
type backlog struct {
	capacity int
	events   []*Event
	// offered counts the events at the front that the consumer may have received.
	// They must not change, because they are sent again with the same id.
	offered int
	// mergeTargets holds the error events that have not been offered. A new error with the same key is added to such an event's count.
	mergeTargets map[errorKey]*Event

	sequence uint64
	dropped  uint64
}

// errorKey holds the fields that must be equal for two errors to be merged into one event.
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
		if target := b.mergeTargets[keyOf(e)]; target != nil {
			target.Count += e.Count
			if target.Error.PID != e.Error.PID {
				// The errors come from different processes. Change a copy, because the state store may be reading the original.
				withoutProcess := *target.Error
				withoutProcess.PID = 0
				withoutProcess.Executable = ""
				target.Error = &withoutProcess
			}
			return
		}
		if b.mergeTargets == nil {
			b.mergeTargets = map[errorKey]*Event{}
		}
		b.mergeTargets[keyOf(e)] = e
	}
	b.sequence++
	e.Sequence = b.sequence
	e.Observed = now
	if e.UID == "" {
		e.UID = uuid.NewString()
	}
	b.events = append(b.events, e)
	if len(b.events) > b.capacity {
		b.dropOne()
	}
}

// dropOne drops the oldest event of the least important kind. Errors are dropped first, because
// the verdicts that they cause are separate events. Permanent failures are dropped last.
func (b *backlog) dropOne() {
	waiting := b.events[b.offered:]
	index := slices.IndexFunc(waiting, func(e *Event) bool { return e.Error != nil })
	if index >= 0 {
		delete(b.mergeTargets, keyOf(waiting[index]))
	} else {
		index = max(0, slices.IndexFunc(waiting, func(e *Event) bool { return !e.permanentFailure() }))
	}
	b.dropped += uint64(waiting[index].Count)
	b.events = slices.Delete(b.events, b.offered+index, b.offered+index+1)
}

// offer returns the oldest events, which stay in the backlog until removeOffered is called.
func (b *backlog) offer(limit int) []*Event {
	for ; b.offered < min(limit, len(b.events)); b.offered++ {
		if e := b.events[b.offered]; e.Error != nil {
			delete(b.mergeTargets, keyOf(e))
		}
	}
	return slices.Clone(b.events[:b.offered])
}

// removeOffered removes the offered events. If the consumer rejected them, they count as dropped.
func (b *backlog) removeOffered(rejected bool) {
	if rejected {
		for _, e := range b.events[:b.offered] {
			b.dropped += uint64(e.Count)
		}
	}
	b.events = slices.Delete(b.events, 0, b.offered)
	b.offered = 0
}
