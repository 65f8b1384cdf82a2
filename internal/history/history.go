// Package history keeps past events for the local API, and can write each event to the collector's log.
//
// Events are kept in compressed blocks. A new block is in memory, and moves to storage if there is one. Only a short
// description of each stored block stays in memory.
package history

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

const (
	// The capacities are sums of the records' sizes.
	memoryCapacity = 5_000
	storedCapacity = 120_000
	// writeDelay lets the receiver's state reach the disk first, because the sending of an event waits for that.
	writeDelay = 20 * time.Millisecond
)

// Settings configures a [History].
type Settings struct {
	Receiver component.ID
	// Storage is nil for a history that is only in memory.
	Storage *state.Storage
	// Convert returns one log record for each event.
	Convert func(context.Context, []*event.Event) plog.LogRecordSlice
	// Devices returns the devices that the host has now.
	Devices func() []device.Snapshot
	// Log, if not nil, gets a line for each event.
	Log *zap.Logger
}

// History is a bounded list of events. It is safe for concurrent use.
type History struct {
	settings Settings
	// incoming merges equal errors, and keeps the work of the history away from the code that reports an event.
	incoming *event.Queue
	log      eventLog
	// stored and writer are nil without storage.
	stored *storedBlocks
	writer *writeback.Writer

	mu     sync.Mutex
	memory blockList
	// lastNumber starts at the time in microseconds, so that numbers also increase across a restart with no storage.
	lastNumber int64
	// added is closed and replaced when events are added.
	added chan struct{}
}

// reloadBlocks holds the [blockList] that each receiver had in memory when it shut down, so that a configuration reload
// loses nothing.
var reloadBlocks sync.Map

// New returns a history that only queues events until it is started.
func New(settings Settings) *History {
	h := &History{settings: settings, incoming: event.NewQueue(zap.NewNop()), log: eventLog{logger: settings.Log}, added: make(chan struct{})}
	if previous, ok := reloadBlocks.LoadAndDelete(settings.Receiver); ok {
		h.memory = previous.(blockList)
	}
	h.lastNumber = max(time.Now().UnixMicro(), h.memory.lastNumber())
	return h
}

// Start does not wait for the storage.
func (h *History) Start(ctx context.Context) {
	if to := h.settings.Storage; to != nil {
		ctx = context.WithoutCancel(ctx)
		h.stored = &storedBlocks{Storage: to, receiver: h.settings.Receiver, lock: make(chan struct{}, 1)}
		h.writer = writeback.Start(writeback.Settings{
			Write: func() error { return h.write(ctx) }, Release: func() { h.stored.close(ctx) },
			Subject: "history of " + h.settings.Receiver.String(), Problems: to.Problems,
		})
		h.writer.Schedule(writeback.Low)
	}
	h.incoming.Start(h.addEvents, func() {})
}

// Push adds a copy of an event. It first gives the event a UID, so that both have the same. It never blocks.
func (h *History) Push(e *event.Event) {
	if e.UID == "" {
		e.UID = uuid.NewString()
	}
	h.incoming.Push(new(*e))
}

func (h *History) addEvents(ctx context.Context, events []*event.Event) error {
	present := h.settings.Devices()
	logRecords := h.settings.Convert(ctx, events)
	records := make([]record, len(events))
	for i, e := range events {
		from := sourceOf(e, present)
		records[i] = record{at: e.Time().UnixMicro(), source: from.encode(), json: encodeEvent(e, logRecords.At(i))}
		h.log.write(&from, e)
	}
	h.add(records)
	return nil
}

func (h *History) add(records []record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.addToMemory(records)
	close(h.added)
	h.added = make(chan struct{})
	if h.writer != nil && h.memory.size() > memoryCapacity/4 {
		h.writer.Schedule(writeback.High)
	} else if h.writer != nil {
		h.writer.Schedule(writeback.Low)
	}
}

// addToMemory ignores the errors of the list, because only a stored block can fail to be read.
func (h *History) addToMemory(records []record) {
	for i := range records {
		h.lastNumber++
		records[i].number = h.lastNumber
	}
	h.memory, _ = h.memory.add(records, readMemory)
	h.memory, _ = h.memory.trim(memoryCapacity, readMemory)
}

// inMemory returns the blocks that are not stored, and the number of the last event.
func (h *History) inMemory() (blockList, int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.memory, h.lastNumber
}

// load reads the storage if that is needed. The caller holds the storage's lock.
func (h *History) load(ctx context.Context) error {
	if h.stored.loaded {
		return nil
	}
	if err := h.stored.load(ctx); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	lastStored := h.stored.blocks.lastNumber()
	h.lastNumber = max(h.lastNumber, lastStored)
	if len(h.memory) > 0 && h.memory[0].firstNumber <= lastStored {
		// The clock has gone back since the stored events were numbered.
		records := h.memory.records()
		h.memory = nil
		h.addToMemory(records)
	}
	return nil
}

// write moves the blocks in memory to the storage.
func (h *History) write(ctx context.Context) error {
	time.Sleep(writeDelay)
	h.stored.lock <- struct{}{}
	defer func() { <-h.stored.lock }()
	if err := h.load(ctx); err != nil {
		return err
	}
	blocks, lastWritten := h.inMemory()
	if len(blocks) == 0 {
		return nil
	}
	if err := h.stored.add(ctx, blocks.records()); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.memory = pack(slices.DeleteFunc(h.memory.records(), func(r record) bool { return r.number <= lastWritten }))
	return nil
}

// Close adds the queued events and stores them. It waits up to the timeout for each of those steps.
func (h *History) Close(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	h.incoming.Close(ctx)
	h.log.stop()
	if h.writer != nil {
		h.writer.Close(timeout)
	}
	if blocks, _ := h.inMemory(); len(blocks) > 0 {
		reloadBlocks.Store(h.settings.Receiver, blocks)
	}
}
