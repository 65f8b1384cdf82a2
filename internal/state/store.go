package state

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
)

// Store holds the state, and writes it in the background whenever it changes.
type Store struct {
	receiver component.ID
	bootID   string
	logger   *zap.Logger
	// storage is nil if none is configured. writable is false if the stored state must not be overwritten.
	storage  Storage
	writable bool
	queue    *event.Queue

	mu        sync.Mutex
	targets   map[Key]*Target
	devices   map[string]Device
	kernelLog uint64
	// nextWrite is closed when the pending changes have been written. It is nil if no change is waiting for a write to
	// start. lastWrite is the same channel for the most recently started write.
	nextWrite, lastWrite chan struct{}

	changed, closing, done chan struct{}
}

// Open loads the state from storage, which may be nil, and starts the background writer.
func Open(ctx context.Context, storage Storage, receiver component.ID, bootID string, logger *zap.Logger) *Store {
	s := &Store{
		receiver: receiver, bootID: bootID, logger: logger, storage: storage, targets: map[Key]*Target{},
		changed: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	document := &Document{}
	if storage != nil {
		document, s.writable = load(ctx, storage, logger)
	}
	if previous, ok := reloadState.LoadAndDelete(receiver); ok && document.Version == 0 {
		document = previous.(*Document)
	}
	if document.BootID != bootID {
		document.dropBootState()
	}
	for i := range document.Targets {
		s.targets[document.Targets[i].Key] = &document.Targets[i]
	}
	s.devices = map[string]Device{}
	s.kernelLog = document.KernelLog
	maps.Copy(s.devices, document.Devices)
	s.queue = event.NewQueue(document.Pending, logger)
	go s.run()
	return s
}

// Queue returns the event queue. Add events with [Store.Record] or [Store.RecordDevice].
func (s *Store) Queue() *event.Queue { return s.queue }

// Targets returns a copy of every target.
func (s *Store) Targets() []Target {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.copyTargets()
}

func (s *Store) copyTargets() []Target {
	targets := make([]Target, 0, len(s.targets))
	for _, t := range s.targets {
		targets = append(targets, *t)
	}
	return targets
}

// Put stores a target, replacing any target with the same key.
func (s *Store) Put(target Target) { s.change(func() { s.targets[target.Key] = &target }) }

// Delete removes a target.
func (s *Store) Delete(key Key) { s.change(func() { delete(s.targets, key) }) }

// Record updates a target, if it is stored, and queues events, in one atomic step.
func (s *Store) Record(key Key, update func(*Target), events ...*event.Event) {
	s.change(func() {
		if target := s.targets[key]; target != nil {
			update(target)
		}
		for _, e := range events {
			s.queue.Push(e)
		}
	})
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
	s.change(func() {
		if change.Forget {
			delete(s.devices, change.ID)
		} else if change.State != nil {
			s.devices[change.ID] = *change.State
		}
		s.kernelLog = cmp.Or(change.KernelLog, s.kernelLog)
		for _, e := range change.Events {
			s.queue.Push(e)
		}
	})
}

// ScheduleWrite schedules a write after the event queue was changed directly.
func (s *Store) ScheduleWrite() { s.change(func() {}) }

func (s *Store) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	if s.writable && s.nextWrite == nil {
		s.nextWrite = make(chan struct{})
		s.changed <- struct{}{}
	}
}

// FlushTimeoutBeforeAction is how long a restart or a recovery step waits for its state to be stored. After that it runs
// anyway.
const FlushTimeoutBeforeAction = 5 * time.Second

// Flush waits until every change so far is stored, or until the timeout. A hung disk must not prevent a fault from
// being reported.
func (s *Store) Flush(timeout time.Duration) {
	s.mu.Lock()
	written := cmp.Or(s.nextWrite, s.lastWrite)
	s.mu.Unlock()
	if written == nil {
		return
	}
	select {
	case <-written:
	case <-time.After(timeout):
	}
}

func (s *Store) run() {
	defer close(s.done)
	failing := false
	for {
		select {
		case <-s.changed:
		case <-s.closing:
			return
		}
		s.mu.Lock()
		document := s.document()
		written := s.nextWrite
		s.nextWrite = nil
		s.lastWrite = written
		s.mu.Unlock()

		err := s.write(document)
		close(written)
		if err != nil && !failing {
			s.logger.Error("Cannot store the state; will try again at the next change", zap.Error(err))
		}
		failing = err != nil
	}
}

func (s *Store) document() *Document {
	return &Document{Version: version, BootID: s.bootID, Pending: s.queue.Pending(), Targets: s.copyTargets(), Devices: maps.Clone(s.devices), KernelLog: s.kernelLog}
}

func (s *Store) write(document *Document) error {
	slices.SortFunc(document.Targets, func(a, b Target) int { return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.ID, b.ID)) })
	encoded, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return s.storage.Set(context.Background(), stateKey, encoded)
}

// Close stores the last changes.
func (s *Store) Close(ctx context.Context, timeout time.Duration) error {
	s.Flush(timeout)
	close(s.closing)
	if !s.writable {
		s.mu.Lock()
		document := s.document()
		s.mu.Unlock()
		reloadState.Store(s.receiver, document)
		if undelivered := len(document.Events); undelivered > 0 {
			s.logger.Warn("Some events are undelivered; without storage they are lost when this process exits", zap.Int("events", undelivered))
		}
	}
	select {
	case <-s.done:
	case <-time.After(timeout):
		return nil
	}
	if s.storage == nil {
		return nil
	}
	return s.storage.Close(ctx)
}
