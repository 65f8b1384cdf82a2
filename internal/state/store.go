// Package state stores what must survive a restart of the collector: the state of each target and device, the
// registered targets, and the undelivered events.
//
// Each of those is a record of its own. A write stores the changed records in one transaction, so a decision and its
// event are stored together or not at all.
package state

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

// Store holds the state, and writes it in the background whenever it changes.
type Store struct {
	receiver component.ID
	bootID   string
	logger   *zap.Logger
	queue    *event.Queue
	// writer is nil if no storage is configured.
	writer *writeback.Writer

	mu              sync.Mutex
	targets         map[Key]*Target
	devices         map[string]Device
	kernelLog       uint64
	kernelLogReadAt time.Time
	// changed holds the targets and devices that await a write. The queue has such a set for the events.
	changed writeback.Changes[recordID]
	// loadedFrom is the storage whose state has been loaded, if any.
	loadedFrom component.ID
}

// reloadStates holds a [reloadState] for each receiver that shut down with state that was not stored, so that a
// configuration reload loses nothing.
var reloadStates sync.Map

type reloadState struct {
	contents
	loadedFrom component.ID
}

// Open loads the state from storage, which may be nil, and starts the background writer. If the storage does not
// work, the state is loaded and written when it does.
func Open(ctx context.Context, storage *Storage, receiver component.ID, bootID string, logger *zap.Logger) *Store {
	s := &Store{
		receiver: receiver, bootID: bootID, logger: logger, queue: event.NewQueue(logger),
		targets: map[Key]*Target{}, devices: map[string]Device{}, changed: writeback.Changes[recordID]{},
	}
	if value, ok := reloadStates.LoadAndDelete(receiver); ok {
		previous := value.(reloadState)
		s.restore(previous.contents)
		s.loadedFrom = previous.loadedFrom
	}
	if storage != nil {
		s.startSaving(ctx, storage)
	}
	return s
}

// Queue returns the event queue. Add events with [Store.Record] or [Store.RecordDevice].
func (s *Store) Queue() *event.Queue { return s.queue }

// eventFlushTimeout is how long a batch of events waits for its write before it is sent.
const eventFlushTimeout = 50 * time.Millisecond

// StartDelivery sends the queue's events. Each batch is stored first, so that it is sent again with the same ids and
// sequence numbers if the collector dies.
func (s *Store) StartDelivery(send func(context.Context, []*event.Event) error) {
	s.queue.Start(func(ctx context.Context, batch []*event.Event) error {
		priority := writeback.Low
		if len(batch) == event.BatchSize || slices.ContainsFunc(batch, func(e *event.Event) bool { return !e.FromUser() }) {
			priority = writeback.Immediate
		}
		s.schedule(priority)
		s.flush(priority, eventFlushTimeout)
		return send(ctx, batch)
	}, func() { s.schedule(writeback.Low) })
}

// Targets returns a copy of every target.
func (s *Store) Targets() []Target {
	s.mu.Lock()
	defer s.mu.Unlock()
	targets := make([]Target, 0, len(s.targets))
	for _, t := range s.targets {
		targets = append(targets, *t)
	}
	return targets
}

// Put stores a target, replacing any target with the same key.
func (s *Store) Put(target Target) {
	s.change(target.priority(), func() {
		// Every target is put again at the start, and most are unchanged.
		if old := s.targets[target.Key]; !reflect.DeepEqual(old, &target) {
			s.changed.Set(targetID(target.Key), old == nil)
		}
		s.targets[target.Key] = &target
	})
}

// Delete removes a target.
func (s *Store) Delete(key Key) {
	s.change(key.priority(), func() {
		if s.targets[key] != nil {
			s.changed.Remove(targetID(key))
			delete(s.targets, key)
		}
	})
}

// Record updates a target, if it is stored, and queues events, in one atomic step.
func (s *Store) Record(key Key, update func(*Target), events ...*event.Event) {
	s.change(key.priority(), func() {
		if target := s.targets[key]; target != nil {
			s.changed.Set(targetID(key), false)
			update(target)
		}
		for _, e := range events {
			s.queue.Push(e)
		}
	})
}

func (k Key) priority() writeback.Priority {
	if k.Scope != "" {
		return writeback.Low
	}
	return writeback.High
}

// Devices returns the stored state of each device.
func (s *Store) Devices() map[string]Device {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.devices)
}

// KernelLog returns the position at which to continue reading the kernel log.
func (s *Store) KernelLog() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kernelLog
}

// KernelLogReadAt returns the time of the last call to [Store.SetKernelLogEnd] in this boot, or the zero time.
func (s *Store) KernelLogReadAt() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kernelLogReadAt
}

// SetKernelLogEnd stores that the kernel log has just been read to its end, and the sequence number that follows.
func (s *Store) SetKernelLogEnd(next uint64) {
	s.change(writeback.High, func() {
		s.kernelLog = next
		s.kernelLogReadAt = time.Now()
	})
}

// DeviceChange is one atomic change to the stored state of a device, with its events.
type DeviceChange struct {
	// State, if not nil, replaces the stored state of the device ID. Forget removes that state.
	ID     string
	State  *Device
	Forget bool
	// KernelLog, if not 0, is the sequence number that follows the kernel log record that caused the change.
	KernelLog uint64
	Events    []*event.Event
}

// RecordDevice stores a change and queues its events, in one atomic step.
func (s *Store) RecordDevice(change DeviceChange) {
	s.change(writeback.High, func() {
		_, known := s.devices[change.ID]
		if change.Forget {
			s.changed.Remove(deviceID(change.ID))
			delete(s.devices, change.ID)
		} else if change.State != nil {
			s.changed.Set(deviceID(change.ID), !known)
			s.devices[change.ID] = *change.State
		}
		s.kernelLog = cmp.Or(change.KernelLog, s.kernelLog)
		for _, e := range change.Events {
			s.queue.Push(e)
		}
	})
}

func (s *Store) change(priority writeback.Priority, apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	s.schedule(priority)
}

func (s *Store) schedule(priority writeback.Priority) {
	if s.writer != nil {
		s.writer.Schedule(priority)
	}
}

// FlushTimeoutBeforeAction is how long a restart or a recovery step waits for its state to be stored. After that it runs
// anyway.
const FlushTimeoutBeforeAction = 5 * time.Second

// Flush waits until every change so far is stored, or until the timeout. A hung disk must not prevent a fault from
// being reported.
func (s *Store) Flush(timeout time.Duration) { s.flush(writeback.Immediate, timeout) }

func (s *Store) flush(priority writeback.Priority, timeout time.Duration) {
	if s.writer != nil {
		s.writer.Flush(priority, timeout)
	}
}

// Close stores the last changes. If it cannot, it keeps the state for the receiver's next start in this process.
func (s *Store) Close(_ context.Context, timeout time.Duration) error {
	if s.writer != nil && s.writer.Close(timeout) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	reloadStates.Store(s.receiver, reloadState{s.contents(), s.loadedFrom})
	if undelivered := len(s.queue.UIDs()); undelivered > 0 {
		s.logger.Warn("Some events are undelivered; those that are not stored are lost when this process exits", zap.Int("events", undelivered))
	}
	return nil
}
