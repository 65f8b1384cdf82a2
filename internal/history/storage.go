package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

const (
	// slotCount is more than the blocks of a full history. Not every storage extension can list its keys, so all are read.
	slotCount    = 4096
	slotsPerRead = 16
)

// slotKey includes the version of the format, so that releases with different formats do not read each other's blocks.
func slotKey(slot int) string { return fmt.Sprintf("events.v1.%04d", slot) }

// storedBlocks is the part of the history that is in storage. It has a client of its own, so that its size and its
// failures do not affect the receiver's state.
type storedBlocks struct {
	*state.Storage
	receiver component.ID
	// lock is a mutex for which a query can stop waiting. It guards the fields below.
	lock chan struct{}
	// client is nil until the storage has been opened. loaded is false while blocks may differ from the storage.
	client storage.Client
	loaded bool
	blocks blockList
	// damaged holds the slots to delete in the next write.
	damaged []int
}

// load reads the description of every block.
func (s *storedBlocks) load(ctx context.Context) error {
	if s.client == nil {
		opened, err := s.Extension.GetClient(ctx, component.KindReceiver, s.receiver, "history")
		if err != nil {
			return err
		}
		s.client = opened
	}
	s.blocks = nil
	s.damaged = nil
	var d decoder
	for first := 0; first < slotCount; first += slotsPerRead {
		reads := make([]*storage.Operation, slotsPerRead)
		for i := range reads {
			reads[i] = storage.GetOperation(slotKey(first + i))
		}
		if err := s.client.Batch(ctx, reads...); err != nil {
			return err
		}
		for i, read := range reads {
			if records, err := d.decode(read.Value); err == nil {
				b := describe(records)
				b.slot = first + i
				s.blocks = append(s.blocks, b)
			} else if read.Value != nil {
				s.damaged = append(s.damaged, first+i)
			}
		}
	}
	slices.SortFunc(s.blocks, func(a, b *block) int { return cmp.Compare(a.firstNumber, b.firstNumber) })
	if len(s.damaged) > 0 {
		s.Problems.Set(client.ProblemStorage, "stored events of "+s.receiver.String(), "some are damaged, and are missing from the history. Check the disk")
	}
	s.loaded = true
	return nil
}

func (s *storedBlocks) reader(ctx context.Context) reader {
	return func(b *block, d *decoder) (records []record, err error) {
		compressed := b.compressed
		if compressed == nil {
			compressed, err = s.client.Get(ctx, slotKey(b.slot))
		}
		if err == nil {
			records, err = d.decode(compressed)
		}
		return records, s.noteLoss(err)
	}
}

// noteLoss has the blocks loaded again after an error which shows that some are gone.
func (s *storedBlocks) noteLoss(err error) error {
	if errors.Is(err, writeback.ErrRecordsLost) || errors.Is(err, errDamaged) {
		s.loaded = false
	}
	return err
}

// add stores records, and removes those that no longer fit, in one transaction.
func (s *storedBlocks) add(ctx context.Context, records []record) error {
	blocks, err := s.blocks.add(records, s.reader(ctx))
	if err == nil {
		blocks, err = blocks.trim(storedCapacity, s.reader(ctx))
	}
	if err != nil {
		return err
	}
	var used [slotCount]bool
	for _, b := range blocks {
		if b.compressed == nil {
			used[b.slot] = true
		}
	}
	var writes []*storage.Operation
	for i, b := range blocks {
		if b.compressed != nil {
			stored := *b
			stored.compressed = nil
			stored.slot = slices.Index(used[:], false)
			used[stored.slot] = true
			blocks[i] = &stored
			writes = append(writes, storage.SetOperation(slotKey(stored.slot), b.compressed))
		}
	}
	deleteIfUnused := func(slot int) {
		if !used[slot] {
			writes = append(writes, storage.DeleteOperation(slotKey(slot)))
		}
	}
	for _, b := range s.blocks {
		deleteIfUnused(b.slot)
	}
	for _, slot := range s.damaged {
		deleteIfUnused(slot)
	}
	if err := s.client.Batch(ctx, writes...); err != nil {
		return s.noteLoss(err)
	}
	s.blocks = blocks
	s.damaged = nil
	return nil
}

func (s *storedBlocks) close(ctx context.Context) {
	s.lock <- struct{}{}
	defer func() { <-s.lock }()
	if s.client != nil {
		_ = s.client.Close(ctx) // Every write has already reported its result.
	}
}
