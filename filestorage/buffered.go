package filestorage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

const (
	// maxUnwrittenBytes limits the data that waits in memory while the file cannot be written.
	maxUnwrittenBytes = 8 << 20
	// writeTimeout is how long a change waits to be written before the exporter continues.
	writeTimeout = time.Second
)

// buffered is the storage of an exporter's queue. It works from memory while its file fails or hangs.
type buffered struct {
	file   *file
	writer *writeback.Writer
	// reading is true during a read of the file, which may outlast its caller.
	reading atomic.Bool

	mu sync.Mutex
	buffer
}

// buffer is how a queue differs from its file.
type buffer struct {
	// unwritten holds the latest Set or Delete of each key that is not in the file yet.
	unwritten map[string]*storage.Operation
	bytes     int
	// inFile holds the keys that are in the file, and writing holds those that are being added to it.
	// inFile is nil until the file has been read.
	inFile, writing map[string]bool
	// used is true once the exporter has seen the queue's content.
	used bool
}

// reloadBuffers holds, by path, the [buffer] of each queue that was closed before it could be written, so that a
// configuration reload loses nothing.
var reloadBuffers sync.Map

// newBuffered waits for the file to be read, unless it hangs.
func newBuffered(ctx context.Context, f *file, subject string) *buffered {
	ctx = context.WithoutCancel(ctx)
	b := &buffered{file: f, buffer: buffer{unwritten: map[string]*storage.Operation{}}}
	if previous, ok := reloadBuffers.LoadAndDelete(f.path); ok {
		b.buffer = previous.(buffer)
	}
	needsFile := !b.used
	firstWrite := make(chan struct{})
	endFirstWrite := sync.OnceFunc(func() { close(firstWrite) })
	b.writer = writeback.Start(writeback.Settings{
		Write: func() error {
			defer endFirstWrite()
			return b.write(ctx)
		},
		Release: func() { _ = f.Close(ctx) }, // Every write has already reported its result.
		Subject: subject, Problems: f.problems,
	})
	b.writer.Schedule(writeback.Immediate)
	if needsFile {
		writeback.Await(firstWrite, f.progress)
	}
	return b
}

// Batch implements [storage.Client].
func (b *buffered) Batch(ctx context.Context, operations ...*storage.Operation) error {
	fromFile, err := b.apply(operations)
	if err != nil {
		return err
	}
	// The read comes first, because it would have to wait for a write that hangs.
	err = b.read(ctx, fromFile)
	if slices.ContainsFunc(operations, isWrite) {
		b.writer.Schedule(writeback.Immediate)
		b.writer.Flush(writeback.Immediate, writeTimeout)
	}
	return err
}

// apply applies operations to the buffer, and returns those that need the file.
func (b *buffered) apply(operations []*storage.Operation) (fromFile []*storage.Operation, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used = true
	addsRecord := func(o *storage.Operation) bool {
		return o.Type == storage.Set && b.unwritten[o.Key] == nil && !b.inFile[o.Key]
	}
	if b.bytes >= maxUnwrittenBytes && slices.ContainsFunc(operations, addsRecord) {
		return nil, fmt.Errorf("%w: %s cannot be written, and %d MiB wait in memory", storage.ErrStorageFull, b.file.path, maxUnwrittenBytes>>20)
	}
	for _, o := range operations {
		switch latest := b.unwritten[o.Key]; {
		case isWrite(o):
			b.forget(o.Key)
			b.remember(o)
		case latest != nil:
			o.Value = bytes.Clone(latest.Value)
		case b.inFile[o.Key]:
			fromFile = append(fromFile, o)
		default:
			o.Value = nil
		}
	}
	return fromFile, nil
}

func (b *buffer) remember(o *storage.Operation) {
	switch {
	case o.Type == storage.Set:
		b.unwritten[o.Key] = storage.SetOperation(o.Key, bytes.Clone(o.Value))
		b.bytes += len(o.Value)
	case b.inFile[o.Key] || b.writing[o.Key]:
		b.unwritten[o.Key] = storage.DeleteOperation(o.Key)
	}
}

func (b *buffer) forget(key string) {
	if o := b.unwritten[key]; o != nil {
		b.bytes -= len(o.Value)
		delete(b.unwritten, key)
	}
}

var errHung = errors.New("the storage does not answer")

// read gets values from the file. While an earlier read hangs, it fails at once.
func (b *buffered) read(ctx context.Context, gets []*storage.Operation) error {
	if len(gets) == 0 {
		return nil
	}
	if !b.reading.CompareAndSwap(false, true) {
		return b.file.withPath(errHung)
	}
	copies := make([]*storage.Operation, len(gets))
	for i, get := range gets {
		copies[i] = storage.GetOperation(get.Key)
	}
	// result has room for the error, and done is closed after it is there.
	result, done := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(done)
		err := b.batchInFile(ctx, copies)
		b.reading.Store(false)
		result <- err
	}()
	writeback.Await(done, b.file.progress)
	select {
	case err := <-result:
		for i, get := range gets {
			get.Value = copies[i].Value
		}
		return err
	default:
		return b.file.withPath(errHung)
	}
}

// batchInFile continues in the new file if the file was damaged. The exporter skips the records that are missing.
func (b *buffered) batchInFile(ctx context.Context, operations []*storage.Operation) error {
	err := b.file.Batch(ctx, operations...)
	if errors.Is(err, writeback.ErrRecordsLost) {
		return b.file.Batch(ctx, operations...)
	}
	return err
}

// write runs on the writer's goroutine.
func (b *buffered) write(ctx context.Context) error {
	if err := b.readKeys(); err != nil {
		return err
	}
	operations := b.beginWrite()
	if len(operations) == 0 {
		return nil
	}
	err := b.batchInFile(ctx, operations)
	b.endWrite(operations, err == nil)
	return err
}

// readKeys lists the file's keys, once.
func (b *buffered) readKeys() error {
	b.mu.Lock()
	known := b.inFile != nil
	b.mu.Unlock()
	if known {
		return nil
	}
	keys, err := b.file.keys()
	if err != nil {
		return err
	}
	b.mu.Lock()
	// The exporter has started an empty queue, whose keys would overwrite the file's. One key is only a queue's position.
	conflicts := b.used && len(keys) > 1
	if !conflicts {
		b.inFile = keys
	}
	b.mu.Unlock()
	if !conflicts {
		return nil
	}
	if err := b.file.startEmpty(errors.New("it could not be read when the collector started")); err != nil {
		return err
	}
	return b.readKeys()
}

func (b *buffered) beginWrite() []*storage.Operation {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writing = map[string]bool{}
	for key := range b.unwritten {
		b.writing[key] = true
	}
	return slices.Collect(maps.Values(b.unwritten))
}

func (b *buffered) endWrite(operations []*storage.Operation, written bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writing = nil
	for _, o := range operations {
		if written && o.Type == storage.Set {
			b.inFile[o.Key] = true
		} else if written {
			delete(b.inFile, o.Key)
		}
		latest := b.unwritten[o.Key]
		deletesNothing := latest != nil && latest.Type == storage.Delete && !b.inFile[o.Key]
		if (written && latest == o) || deletesNothing {
			b.forget(o.Key)
		}
	}
}

// Close implements [storage.Client].
func (b *buffered) Close(context.Context) error {
	if b.writer.Close(writeback.HangTimeout) {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// A write that hangs may still change the maps.
	saved := b.buffer
	saved.unwritten = maps.Clone(b.unwritten)
	saved.inFile = maps.Clone(b.inFile)
	reloadBuffers.Store(b.file.path, saved)
	return nil
}

func isWrite(o *storage.Operation) bool { return o.Type != storage.Get }
