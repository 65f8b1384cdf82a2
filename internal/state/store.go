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
	// storage is nil if there is none, and writable false if it must be left alone.
	storage  Storage
	writable bool
	queue    *event.Queue

	mu        sync.Mutex
	targets   map[Key]*Target
	devices   map[string]Device
	kernelLog uint64
	// nextWrite is closed once a write has ended that holds every change so far. It is nil if one has.
	nextWrite, lastWrite chan struct{}

	changed, closing, done chan struct{}
}

// Open returns the state that the storage, which may be nil, holds.
func Open(ctx context.Context, storage Storage, receiver component.ID, bootID string, logger *zap.Logger) *Store {
	s := &Store{
		receiver: receiver, bootID: bootID, logger: logger, storage: storage, targets: map[Key]*Target{},
		changed: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	document := &Document{}
	if storage != nil {
		document, s.writable = load(ctx, storage, logger)
	}
	if handed, ok := handedOver.LoadAndDelete(receiver); ok && document.Version == 0 {
		document = handed.(*Document)
	}
	if document.BootID != bootID {
		document.reboot()
	}
	for i := range document.Targets {
		s.targets[document.Targets[i].Key] = &document.Targets[i]
	}
	s.devices, s.kernelLog = map[string]Device{}, document.KernelLog
	maps.Copy(s.devices, document.Devices)
	s.queue = event.NewQueue(document.Pending, logger)
	go s.run()
	return s
}

// Queue returns the events' queue. Events go into it through [Store.Record].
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

// Put keeps a target, in place of any with its key.
func (s *Store) Put(target Target) { s.change(func() { s.targets[target.Key] = &target }) }

// Delete forgets a target.
func (s *Store) Delete(key Key) { s.change(func() { delete(s.targets, key) }) }

// Record changes a target, if it is one that is kept, and queues some events, as one step.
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

// Devices returns what is kept of each device.
func (s *Store) Devices() map[string]Device {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.devices)
}

// KernelLog returns where the kernel log was left.
func (s *Store) KernelLog() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kernelLog
}

// DeviceChange is one step of the devices' story.
type DeviceChange struct {
	// Kept replaces what is kept of the device ID, unless it is nil. Forget drops that.
	ID     string
	Kept   *Device
	Forget bool
	// KernelLog, unless it is 0, is the sequence number after the record behind the change.
	KernelLog uint64
	Events    []*event.Event
}

// RecordDevice stores a change and queues its events, as one step.
func (s *Store) RecordDevice(change DeviceChange) {
	s.change(func() {
		if change.Forget {
			delete(s.devices, change.ID)
		} else if change.Kept != nil {
			s.devices[change.ID] = *change.Kept
		}
		s.kernelLog = cmp.Or(change.KernelLog, s.kernelLog)
		for _, e := range change.Events {
			s.queue.Push(e)
		}
	})
}

// Touch says that the queue has changed by itself.
func (s *Store) Touch() { s.change(func() {}) }

func (s *Store) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	if s.writable && s.nextWrite == nil {
		s.nextWrite = make(chan struct{})
		s.changed <- struct{}{}
	}
}

// AttemptPatience is how long a restart or a recovery step waits to be stored before it is made anyway.
const AttemptPatience = 5 * time.Second

// Flush waits until every change so far is stored, but no longer than it is told:
// a disk that hangs must not keep a fault from being reported.
func (s *Store) Flush(patience time.Duration) {
	s.mu.Lock()
	written := cmp.Or(s.nextWrite, s.lastWrite)
	s.mu.Unlock()
	if written == nil {
		return
	}
	select {
	case <-written:
	case <-time.After(patience):
	}
}

func (s *Store) run() {
	defer close(s.done)
	for failing := false; ; {
		select {
		case <-s.changed:
		case <-s.closing:
			return
		}
		s.mu.Lock()
		document, written := s.document(), s.nextWrite
		s.nextWrite, s.lastWrite = nil, written
		s.mu.Unlock()

		err := s.write(document)
		close(written)
		if err != nil && !failing {
			s.logger.Error("The state cannot be stored; the next change tries again", zap.Error(err))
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
func (s *Store) Close(ctx context.Context, patience time.Duration) error {
	s.Flush(patience)
	close(s.closing)
	if !s.writable {
		s.mu.Lock()
		document := s.document()
		s.mu.Unlock()
		handedOver.Store(s.receiver, document)
		if left := len(document.Events); left > 0 {
			s.logger.Warn("Events are undelivered, and without storage they end with this process", zap.Int("events", left))
		}
	}
	select {
	case <-s.done:
	case <-time.After(patience):
		return nil
	}
	if s.storage == nil {
		return nil
	}
	return s.storage.Close(ctx)
}
