package state

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

// Storage is the storage extension that keeps a receiver's state.
type Storage struct {
	ID        component.ID
	Extension storage.Extension
	Problems  *problem.List
}

// FindStorage returns the storage extension with an id.
func FindStorage(host component.Host, id component.ID, problems *problem.List) (*Storage, error) {
	extension, ok := host.GetExtensions()[id].(storage.Extension)
	if !ok {
		return nil, fmt.Errorf("storage is %q: give a storage extension, such as file_storage, that is listed in service::extensions", id)
	}
	return &Storage{ID: id, Extension: extension, Problems: problems}, nil
}

// saver keeps the storage equal to a store. Its methods run on the writer's goroutine.
type saver struct {
	*Storage
	store *Store
	// client is nil until the storage has been opened, and table is nil until it has been read.
	client storage.Client
	table  *table
	// unwritten holds the records of a write that failed.
	unwritten map[recordID]*record

	// progress gets a signal while the storage is being read. firstRead is closed after the first attempt.
	progress, firstRead chan struct{}
	endFirstRead        func()
}

// startSaving starts the store's writer, and waits for the stored state unless the storage hangs.
func (s *Store) startSaving(ctx context.Context, to *Storage) {
	ctx = context.WithoutCancel(ctx)
	v := &saver{Storage: to, store: s, progress: make(chan struct{}, 1), firstRead: make(chan struct{})}
	v.endFirstRead = sync.OnceFunc(func() { close(v.firstRead) })
	needsStored := s.loadedFrom != to.ID
	s.writer = writeback.Start(writeback.Settings{
		Write: func() error { return v.save(ctx) }, Release: func() { v.close(ctx) },
		Subject: "state of " + s.receiver.String(), Problems: to.Problems,
	})
	s.writer.Schedule(writeback.Immediate)
	if needsStored {
		writeback.Await(v.firstRead, v.progress)
	}
}

func (v *saver) save(ctx context.Context) error {
	err := v.readAndWrite(ctx)
	if errors.Is(err, writeback.ErrRecordsLost) {
		// Reading the storage again finds the records that must be written again.
		v.table = nil
		err = v.readAndWrite(ctx)
	}
	return err
}

func (v *saver) readAndWrite(ctx context.Context) error {
	if v.table == nil {
		if err := v.read(ctx); err != nil {
			return err
		}
	}
	h := v.store.takeChanges(v.unwritten)
	if err := v.table.write(ctx, h, v.unwritten); err != nil {
		return err
	}
	// A map keeps the memory of its largest size.
	v.unwritten = map[recordID]*record{}
	return nil
}

// read loads the storage, and adds the records that differ from it to the next write.
func (v *saver) read(ctx context.Context) error {
	defer v.endFirstRead()
	if v.client == nil {
		opened, err := v.Extension.GetClient(ctx, component.KindReceiver, v.store.receiver, "")
		if err != nil {
			return err
		}
		v.client = opened
	}
	t, stored, err := readTable(ctx, v.client, func() { writeback.Signal(v.progress) })
	if err != nil {
		return err
	}
	if t.damage != nil {
		v.Problems.Set(client.ProblemStorage, "stored records of "+v.store.receiver.String(), fmt.Sprintf(
			"some cannot be used: %v. They are kept under keys that begin with %q, and any others are used. Check the faults of devices and targets",
			t.damage, setAsidePrefix))
	}
	ids := v.store.load(v.ID, stored)
	v.endFirstRead()
	v.table = t
	v.unwritten = map[recordID]*record{}
	for id := range t.slots {
		if v.store.copyOf(id) == nil {
			v.unwritten[id] = nil
		}
	}
	for _, id := range ids {
		if _, differs := t.compare(id, v.store.copyOf(id)); differs {
			v.unwritten[id] = nil
		}
	}
	return nil
}

func (v *saver) close(ctx context.Context) {
	if v.client != nil {
		_ = v.client.Close(ctx) // Every write has already reported its result.
	}
}
