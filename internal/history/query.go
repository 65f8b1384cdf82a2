package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	defaultLimit = 1000
	// pageLength is the length of its events from which an answer is full.
	pageLength = 1 << 20
	// readTimeout is how long a query waits for the storage.
	readTimeout = 3 * time.Second
)

// ErrNoDevice is returned for a selector that names no device, present or past.
var ErrNoDevice = errors.New("no such device")

// Query selects events.
type Query struct {
	client.EventQuery
	// User is the uid of a caller who is not an administrator, or empty.
	User string
}

// Wait returns when the history has an event after the given number, or the context ends.
func (h *History) Wait(ctx context.Context, after int64) {
	h.mu.Lock()
	added, isLast := h.added, h.lastNumber == after
	h.mu.Unlock()
	if isLast {
		select {
		case <-added:
		case <-ctx.Done():
		}
	}
}

// Find returns the first page of the events that match. If the storage fails or hangs, it searches only the memory.
func (h *History) Find(ctx context.Context, query Query) (*Page, error) {
	present := h.settings.Devices()
	var incomplete string
	if h.stored != nil {
		page, err := h.findWithStorage(ctx, query, present)
		if err == nil || errors.Is(err, ErrNoDevice) {
			return page, err
		}
		incomplete = err.Error()
	}
	blocks, last := h.inMemory()
	page, err := newSearch(query, blocks, readMemory).run(present, last)
	if err == nil {
		page.summary.Incomplete = incomplete
	}
	return page, err
}

// findWithStorage searches on another goroutine, which keeps the storage's lock while a read hangs.
func (h *History) findWithStorage(ctx context.Context, query Query, present []device.Snapshot) (*Page, error) {
	waiting, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	errHung := fmt.Errorf("the storage has not answered for %v", readTimeout)
	select {
	case h.stored.lock <- struct{}{}:
	case <-waiting.Done():
		return nil, errHung
	}
	var page *Page
	done := make(chan error, 1)
	go func() {
		defer func() { <-h.stored.lock }()
		err := h.load(ctx)
		if err == nil {
			blocks, last := h.inMemory()
			page, err = newSearch(query, slices.Concat(h.stored.blocks, blocks), h.stored.reader(ctx)).run(present, last)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return page, err
	case <-waiting.Done():
		return nil, errHung
	}
}

// search is one query of one list of blocks.
type search struct {
	Query
	blocks  blockList
	read    reader
	decoder decoder
	// since and until are in microseconds.
	since, until int64
	// wanted holds the encoded sources whose events match.
	wanted map[string]bool
}

func newSearch(query Query, blocks blockList, read reader) *search {
	s := &search{Query: query, blocks: blocks, read: read, since: query.Since.UnixMicro(), until: math.MaxInt64, wanted: map[string]bool{}}
	if !s.Until.IsZero() {
		s.until = s.Until.UnixMicro()
	}
	if s.Since.IsZero() && s.Limit == 0 {
		s.Limit = defaultLimit
	}
	return s
}

func (s *search) run(present []device.Snapshot, lastNumber int64) (*Page, error) {
	if err := s.selectSources(present); err != nil {
		return nil, err
	}
	page := &Page{hideUsersData: s.User != "", summary: client.Events{Next: lastNumber}}
	if s.After == 0 && s.Limit > 0 {
		if err := s.skipToLimit(); err != nil {
			return nil, err
		}
		page.summary.Earlier = s.After != 0
	}
	var found []record
	length := 0
	for _, b := range s.blocks {
		if length >= pageLength {
			page.summary.More = true
			page.summary.Next = b.firstNumber - 1
			break
		}
		records, err := s.matches(b)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			found = append(found, record{source: bytes.Clone(r.source), json: bytes.Clone(r.json)})
			length += len(r.json)
		}
	}
	page.blocks = pack(found)
	return page, nil
}

// skipToLimit sets After to the newest event that matches and is beyond the limit, if there is one.
func (s *search) skipToLimit() error {
	remaining := s.Limit
	for _, b := range slices.Backward(s.blocks) {
		if count := s.countWanted(b); count <= remaining && b.earliest >= s.since && b.latest <= s.until {
			remaining -= count
			continue
		}
		records, err := s.matches(b)
		if err != nil {
			return err
		}
		if len(records) > remaining {
			s.After = records[len(records)-remaining-1].number
			break
		}
		remaining -= len(records)
	}
	return nil
}

func (s *search) countWanted(b *block) (count int) {
	for _, u := range b.sources {
		if s.wanted[u.source.Value()] {
			count += int(u.count)
		}
	}
	return count
}

// matches reads a block only if its description shows that it may have a match.
func (s *search) matches(b *block) ([]record, error) {
	if b.lastNumber <= s.After || b.latest < s.since || b.earliest > s.until || s.countWanted(b) == 0 {
		return nil, nil
	}
	records, err := s.read(b, &s.decoder)
	return slices.DeleteFunc(records, func(r record) bool {
		return r.number <= s.After || r.at < s.since || r.at > s.until || !s.wanted[string(r.source)]
	}), err
}
