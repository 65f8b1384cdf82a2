package state

import (
	"go.opentelemetry.io/collector/component"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

// load adds the stored state, unless the store already has the state of that storage. It returns the id of every
// record in the store, and counts changes from then on.
func (s *Store) load(from component.ID, stored contents) []recordID {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loadedFrom != from {
		s.loadedFrom = from
		s.restore(stored)
	}
	s.changed = writeback.Changes[recordID]{}
	s.queue.TakeChanged()
	return s.recordIDs()
}

// restore adds earlier state. If the storage could not be read at the start, the store may already have newer
// records, and it keeps those.
func (s *Store) restore(earlier contents) {
	if earlier.BootID == s.bootID && s.kernelLog == 0 && s.kernelLogReadAt.IsZero() {
		s.kernelLog = earlier.KernelLog
		s.kernelLogReadAt = earlier.KernelLogReadAt
	}
	var events []*event.Event
	for _, r := range earlier.records {
		if r.BootID != s.bootID {
			r = r.afterReboot()
		}
		switch {
		case r == nil || s.record(r.id()) != nil:
		case r.Event != nil:
			events = append(events, r.Event)
		case r.Target != nil:
			s.targets[r.Target.Key] = r.Target
		default:
			s.devices[r.DeviceID] = *r.Device
		}
	}
	s.queue.Restore(earlier.Sequence, events)
}

// takeChanges adds the records that have changed to records, and updates those that are already there.
func (s *Store) takeChanges(records map[recordID]*record) header {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.changed {
		records[id] = nil
	}
	s.changed = writeback.Changes[recordID]{}
	for _, uid := range s.queue.TakeChanged() {
		records[eventID(uid)] = nil
	}
	for id := range records {
		records[id] = s.record(id)
	}
	return s.header()
}

// contents returns a copy of all the state.
func (s *Store) contents() contents {
	var records []*record
	for _, id := range s.recordIDs() {
		if r := s.record(id); r != nil {
			records = append(records, r)
		}
	}
	return contents{s.header(), records}
}

func (s *Store) header() header {
	return header{Version: version, BootID: s.bootID, Sequence: s.queue.Sequence(), KernelLog: s.kernelLog, KernelLogReadAt: s.kernelLogReadAt}
}

func (s *Store) recordIDs() []recordID {
	var ids []recordID
	for _, uid := range s.queue.UIDs() {
		ids = append(ids, eventID(uid))
	}
	for key := range s.targets {
		ids = append(ids, targetID(key))
	}
	for id := range s.devices {
		ids = append(ids, deviceID(id))
	}
	return ids
}

// copyOf is [Store.record] for a caller that does not hold the lock.
func (s *Store) copyOf(id recordID) *record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record(id)
}

// record returns a copy of a record, or nil if the store does not have it.
func (s *Store) record(id recordID) *record {
	switch id.kind {
	case kindEvent:
		if e := s.queue.Get(id.ID); e != nil {
			return &record{Event: e}
		}
	case kindTarget:
		if t := s.targets[id.Key]; t != nil {
			return &record{BootID: s.bootID, Target: new(*t)}
		}
	case kindDevice:
		if d, ok := s.devices[id.ID]; ok {
			return &record{BootID: s.bootID, DeviceID: id.ID, Device: &d}
		}
	}
	return nil
}
