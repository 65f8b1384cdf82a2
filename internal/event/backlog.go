package event

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

// backlog holds the events that the consumer has not accepted yet.
type backlog struct {
	// offered holds the events that the consumer may have received, by sequence number.
	// They must not change, because they are sent again with the same id.
	offered []*Event
	// The other events wait in one of these pools. None of them can take space from another.
	devices, configured, users pool

	byUID   map[string]*Event
	changed writeback.Changes[string]
	// mergeTargets holds the error events that have not been offered. A new error with the same key is added to such an event's count.
	mergeTargets map[errorKey]*Event

	order, sequence uint64
	dropped         uint64
}

func newBacklog() *backlog {
	return &backlog{
		devices: newPool(sourceCapacity), configured: newPool(sourceCapacity), users: newPool(2 * sourceCapacity),
		byUID: map[string]*Event{}, changed: writeback.Changes[string]{}, mergeTargets: map[errorKey]*Event{},
	}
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
	if b.byUID[e.UID] != nil {
		// A kernel log record was read again.
		return
	}
	e.Count = max(e.Count, 1)
	if e.Error != nil {
		if target := b.mergeTargets[keyOf(e)]; target != nil {
			b.merge(target, e)
			return
		}
		b.mergeTargets[keyOf(e)] = e
		e.KernelLine = e.Error.KernelLine
	}
	e.Observed = now
	if e.UID == "" {
		e.UID = uuid.NewString()
	}
	b.order++
	e.Order = b.order
	b.insert(e)
}

func (b *backlog) merge(target, e *Event) {
	target.Count += e.Count
	target.KernelLine = cmp.Or(target.KernelLine, e.Error.KernelLine)
	if target.Error.PID != e.Error.PID {
		// The errors come from different processes. Change a copy, because the state store may be reading the original.
		withoutProcess := *target.Error
		withoutProcess.PID = 0
		withoutProcess.Executable = ""
		target.Error = &withoutProcess
	}
	b.changed.Set(target.UID, false)
}

// restore does not let new errors be merged into the events, because the consumer may have received any of them.
func (b *backlog) restore(sequence uint64, events []*Event) {
	slices.SortFunc(events, func(x, y *Event) int { return cmp.Or(cmp.Compare(x.Sequence, y.Sequence), byOrder(x, y)) })
	b.sequence = max(b.sequence, sequence)
	for _, e := range events {
		b.sequence = max(b.sequence, e.Sequence)
		b.order = max(b.order, e.Order)
		if b.byUID[e.UID] == nil {
			b.insert(e)
		}
	}
}

func (b *backlog) insert(e *Event) {
	b.byUID[e.UID] = e
	b.changed.Set(e.UID, true)
	if e.Sequence != 0 {
		b.offered = append(b.offered, e)
		return
	}
	var excess []*Event
	switch {
	case e.FromUser():
		excess = b.users.add(e.User(), e)
	case e.Watchdog != nil:
		excess = b.configured.add(e.Watchdog.Target, e)
	default:
		excess = b.devices.add("", e)
	}
	for _, dropped := range excess {
		// The unused number shows the consumer that an event was lost.
		b.sequence++
		b.endMerging(dropped)
		b.drop(dropped)
	}
}

// offer returns the next events to send, which stay in the backlog until they are removed.
// If more wait than the limit, devices' events come first and users' events last.
func (b *backlog) offer(limit int) []*Event {
	var added []*Event
	for _, p := range []*pool{&b.devices, &b.configured, &b.users} {
		added = append(added, p.take(limit-len(b.offered)-len(added))...)
	}
	slices.SortFunc(added, byOrder)
	for _, e := range added {
		b.endMerging(e)
		b.sequence++
		e.Sequence = b.sequence
		b.changed.Set(e.UID, false)
	}
	b.offered = append(b.offered, added...)
	return slices.Clone(b.offered[:min(limit, len(b.offered))])
}

// removeAccepted removes the first offered events.
func (b *backlog) removeAccepted(count int) {
	for _, e := range b.offered[:count] {
		b.remove(e)
	}
	b.offered = slices.Delete(b.offered, 0, count)
}

// removeRejected drops the first offered events. If some of them are users' events, it drops only those, because
// their content may be the reason for the rejection.
func (b *backlog) removeRejected(count int) {
	hasUsers := slices.ContainsFunc(b.offered[:count], (*Event).FromUser)
	var kept []*Event
	for _, e := range b.offered[:count] {
		if hasUsers && !e.FromUser() {
			kept = append(kept, e)
		} else {
			b.drop(e)
		}
	}
	b.offered = slices.Replace(b.offered, 0, count, kept...)
}

func (b *backlog) drop(e *Event) {
	b.dropped += uint64(e.Count)
	b.remove(e)
}

func (b *backlog) remove(e *Event) {
	delete(b.byUID, e.UID)
	b.changed.Remove(e.UID)
}

func (b *backlog) endMerging(e *Event) {
	if e.Error != nil && b.mergeTargets[keyOf(e)] == e {
		delete(b.mergeTargets, keyOf(e))
	}
}

func byOrder(x, y *Event) int { return cmp.Compare(x.Order, y.Order) }
