package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/extension/xextension/storage"
)

const (
	// slotsPerRead is how many slots are read in one call.
	slotsPerRead = 1024
	// maxSlots limits the reading that a damaged header can cause.
	maxSlots       = 1 << 21
	setAsidePrefix = headerKey + ".set-aside."
)

// table knows which key holds each record. Not every storage extension can list its keys, so the keys are numbered
// slots, and the slot of a removed record is used again.
type table struct {
	client storage.Client
	slots  map[recordID]slot
	// free holds the unused slot numbers below size. The last one is used next.
	free []int
	size int
	// header is the header that was last written.
	header header
	// cleanup sets aside or deletes the values that cannot be used. It is part of the next write.
	cleanup []*storage.Operation
	// damage is the first reason for which a value was set aside.
	damage error
}

type slot struct {
	number int
	// hash is that of the stored value, or 0 if none is stored.
	hash uint64
}

var hashSeed = maphash.MakeSeed()

func hashOf(value []byte) uint64 {
	if value == nil {
		return 0
	}
	return maphash.Bytes(hashSeed, value)
}

func slotKey(number int) string { return fmt.Sprintf("record.%07d", number) }

// readTable reads all the state. It calls progress each time that the storage has answered.
func readTable(ctx context.Context, client storage.Client, progress func()) (*table, contents, error) {
	stored, err := client.Get(ctx, headerKey)
	if err != nil {
		return nil, contents{}, err
	}
	t := &table{client: client, slots: map[recordID]slot{}}
	var c contents
	var headerErr error
	if stored != nil {
		c, headerErr = decodeHeader(stored)
	}
	if headerErr != nil {
		t.setAside(headerKey, stored, headerErr)
	}
	// Reading continues past the header's number of slots, because the header may have been lost.
	var unused []int
	for first := 0; first < max(min(c.Slots, maxSlots), t.size+slotsPerRead); first += slotsPerRead {
		progress()
		reads := make([]*storage.Operation, slotsPerRead)
		for i := range reads {
			reads[i] = storage.GetOperation(slotKey(first + i))
		}
		if err := client.Batch(ctx, reads...); err != nil {
			return nil, contents{}, err
		}
		for i, read := range reads {
			if r := t.readSlot(first+i, read.Value, c.Version, headerErr); r != nil {
				c.records = append(c.records, r)
			} else {
				unused = append(unused, first+i)
			}
		}
	}
	t.free = slices.DeleteFunc(unused, func(number int) bool { return number >= t.size })
	slices.Reverse(t.free)
	return t, c, nil
}

// readSlot returns the record in a slot, or nil if the slot can be used for another record.
func (t *table) readSlot(number int, value []byte, format int, headerErr error) *record {
	if value == nil {
		return nil
	}
	t.size = number + 1
	r, err := decodeRecord(value)
	switch {
	case errors.Is(headerErr, errNewerFormat), err != nil:
		t.setAside(slotKey(number), value, err)
	case format == 1:
		// The record is older than the header: it is from before a downgrade, or from a migration that did not finish.
	case t.slots[r.id()].hash == 0:
		t.slots[r.id()] = slot{number, hashOf(value)}
		return r
	}
	t.cleanup = append(t.cleanup, storage.DeleteOperation(slotKey(number)))
	return nil
}

func (t *table) setAside(key string, value []byte, reason error) {
	t.damage = cmp.Or(t.damage, reason)
	backupKey := setAsidePrefix + time.Now().UTC().Format("20060102T150405.000000000Z") + "." + key
	t.cleanup = append(t.cleanup, storage.SetOperation(backupKey, value))
}

// write stores the records that differ from what is stored, in one transaction. A nil record is deleted.
// It removes from records each one that needs no write, which is all of them if it succeeds.
func (t *table) write(ctx context.Context, h header, records map[recordID]*record) error {
	var writes []*storage.Operation
	hashes := make(map[recordID]uint64, len(records))
	for id, r := range records {
		value, differs := t.compare(id, r)
		if !differs {
			// This frees the slot of a record that was removed before it could be written.
			t.setHash(id, t.slots[id].hash)
			delete(records, id)
			continue
		}
		hashes[id] = hashOf(value)
		if key := slotKey(t.slotOf(id)); value == nil {
			writes = append(writes, storage.DeleteOperation(key))
		} else {
			writes = append(writes, storage.SetOperation(key, value))
		}
	}
	h.Slots = t.size
	if len(writes) == 0 && len(t.cleanup) == 0 && h == t.header {
		// A read lets the storage notice damage while the state is still in memory, as at shutdown.
		_, err := t.client.Get(ctx, headerKey)
		return err
	}
	encodedHeader, err := json.Marshal(h)
	if err != nil {
		return err
	}
	// A B-tree takes sorted keys much faster. The header is last, so that format 1 is replaced only after its
	// records, even in storage that has no transactions.
	slices.SortFunc(writes, func(a, b *storage.Operation) int { return strings.Compare(a.Key, b.Key) })
	writes = append(writes, storage.SetOperation(headerKey, encodedHeader))
	if err := t.client.Batch(ctx, slices.Concat(t.cleanup, writes)...); err != nil {
		return err
	}
	t.header = h
	t.cleanup = nil
	for id, hash := range hashes {
		t.setHash(id, hash)
	}
	clear(records)
	return nil
}

// compare returns the value to store for a record, which may be nil, and whether that differs from the stored value.
func (t *table) compare(id recordID, r *record) (value []byte, differs bool) {
	if r == nil {
		return nil, t.slots[id].hash != 0
	}
	value, err := json.Marshal(r)
	// A record that cannot be encoded, such as one with a time after the year 9999, must not block the others.
	return value, err == nil && hashOf(value) != t.slots[id].hash
}

// slotOf returns the number of a record's slot, and gives it a slot if it has none.
func (t *table) slotOf(id recordID) int {
	if s, ok := t.slots[id]; ok {
		return s.number
	}
	if len(t.free) == 0 {
		t.free = append(t.free, t.size)
		t.size++
	}
	number := t.free[len(t.free)-1]
	t.free = t.free[:len(t.free)-1]
	t.slots[id] = slot{number: number}
	return number
}

// setHash notes what a record's slot holds, and frees the slot if that is nothing.
func (t *table) setHash(id recordID, hash uint64) {
	s, ok := t.slots[id]
	if hash != 0 {
		t.slots[id] = slot{s.number, hash}
	} else if ok {
		t.free = append(t.free, s.number)
		delete(t.slots, id)
	}
}
