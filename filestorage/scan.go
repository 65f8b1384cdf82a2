package filestorage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"

	"go.etcd.io/bbolt"
)

// These constants and the structs below are bbolt's file format, version 2.
const (
	pageHeaderSize   = 16
	elementSize      = 16
	bucketHeaderSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketEntry  = 0x01

	noFreelist = ^uint64(0)
	// longFreelist is the count of a freelist page whose first entry has the real count.
	longFreelist = 0xFFFF
)

type pageHeader struct {
	ID           uint64
	Flags, Count uint16
	// Overflow is the number of following pages that belong to this one.
	Overflow uint32
}

type metaPage struct {
	Header                              pageHeader
	Magic, Version, PageSize, Flags     uint32
	Root, RootSequence, Freelist, Pages uint64
	Transaction, Checksum               uint64
}

type branchElement struct {
	Offset, KeySize uint32
	Child           uint64
}

type leafElement struct{ Flags, Offset, KeySize, ValueSize uint32 }

// scanner reads a bbolt file without trusting it. bbolt's own check crashes the process on some damage, and cannot
// read the records that follow a damaged page.
type scanner struct {
	file     io.ReaderAt
	pageSize uint64
	// used marks each page that has been read or is free.
	used []bool
	// damage is the first that was found.
	damage error
}

// newScanner reads a file's meta pages. It returns false if neither can be used.
func newScanner(file io.ReaderAt, size int64) (*scanner, metaPage, bool) {
	s := &scanner{file: file}
	meta, ok := s.newestMeta()
	if !ok {
		s.damage = errors.New("it is not a bbolt file, or its first pages are damaged")
		return s, meta, false
	}
	s.pageSize = uint64(meta.PageSize)
	s.used = make([]bool, min(meta.Pages, uint64(size)/s.pageSize))
	if uint64(len(s.used)) < meta.Pages {
		s.fail("it is truncated")
	}
	return s, meta, true
}

// scanWritePages checks the pages that bbolt uses in every write without checking them: the meta pages and the list of
// free pages. It returns the first damage that it finds, or nil.
func scanWritePages(file io.ReaderAt, size int64) error {
	s, meta, ok := newScanner(file, size)
	if ok {
		s.checkFreelist(meta.Freelist)
	}
	return s.damage
}

// scan calls visit for each record that can be read. It returns the first damage that it finds, or nil.
func scan(file io.ReaderAt, size int64, visit func(key, value []byte)) error {
	s, meta, ok := newScanner(file, size)
	if !ok {
		return s.damage
	}
	found := false
	s.walk(s.page(meta.Root), &keyOrder{}, func(flags uint32, key, value []byte) {
		if flags == bucketEntry && bytes.Equal(key, bucketName) && len(value) >= bucketHeaderSize {
			found = true
			s.readBucket(value, visit)
		} else {
			s.fail("it has another program's data")
		}
	})
	if !found {
		s.fail("it has no data of file_storage")
	}
	s.checkFreelist(meta.Freelist)
	return s.damage
}

func (s *scanner) fail(damage string) {
	if s.damage == nil {
		s.damage = errors.New(damage)
	}
}

// newestMeta returns the newer of the two meta pages. If one is damaged, the last write may be lost.
func (s *scanner) newestMeta() (metaPage, bool) {
	first, firstOK := s.meta(0)
	second, secondOK := s.meta(cmp.Or(int64(first.PageSize), int64(os.Getpagesize())))
	if !firstOK || !secondOK {
		s.fail("one of its first two pages is damaged")
	}
	if secondOK && second.Transaction >= first.Transaction {
		return second, true
	}
	return first, firstOK
}

func (s *scanner) meta(offset int64) (metaPage, bool) {
	var meta metaPage
	data := make([]byte, binary.Size(meta))
	if _, err := s.file.ReadAt(data, offset); err != nil || !decode(data, 0, &meta) {
		return metaPage{}, false
	}
	hash := fnv.New64a()
	hash.Write(data[pageHeaderSize : len(data)-binary.Size(meta.Checksum)])
	if hash.Sum64() != meta.Checksum || meta.PageSize < uint32(len(data)) {
		return metaPage{}, false
	}
	return meta, true
}

// page returns a page with its overflow, or nil. It returns each page only once, so a scan always ends.
func (s *scanner) page(id uint64) []byte {
	var header pageHeader
	if !s.claim(id) {
		return nil
	}
	data := s.read(id, 1)
	if !decode(data, 0, &header) || header.ID != id {
		s.fail(fmt.Sprintf("page %d is damaged", id))
		return nil
	}
	if header.Overflow == 0 {
		return data
	}
	for next := range uint64(header.Overflow) {
		if !s.claim(id + 1 + next) {
			return nil
		}
	}
	return s.read(id, 1+uint64(header.Overflow))
}

func (s *scanner) claim(id uint64) bool {
	const metaPages = 2
	if id < metaPages || id >= uint64(len(s.used)) || s.used[id] {
		s.fail(fmt.Sprintf("page %d does not exist, or is used twice", id))
		return false
	}
	s.used[id] = true
	return true
}

func (s *scanner) read(id, pages uint64) []byte {
	data := make([]byte, pages*s.pageSize)
	if _, err := s.file.ReadAt(data, int64(id*s.pageSize)); err != nil {
		s.fail(fmt.Sprintf("page %d cannot be read: %v", id, err))
		return nil
	}
	return data
}

// readBucket reads the records of a bucket. A small bucket has no root page: its page follows its header.
func (s *scanner) readBucket(bucket []byte, visit func(key, value []byte)) {
	root, storedSum := binary.NativeEndian.Uint64(bucket), binary.NativeEndian.Uint64(bucket[8:])
	page := bucket[bucketHeaderSize:]
	if root != 0 {
		page = s.page(root)
	}
	var sum uint64
	s.walk(page, &keyOrder{}, func(flags uint32, key, value []byte) {
		if flags != 0 || len(key) == 0 || len(key) > bbolt.MaxKeySize {
			s.fail("a key is damaged")
			return
		}
		sum += checksum(key, value)
		visit(key, value)
	})
	if storedSum != 0 && storedSum != sum {
		s.fail("its checksum is wrong")
	}
}

// walk calls visit for each entry in or below a page.
func (s *scanner) walk(page []byte, order *keyOrder, visit func(flags uint32, key, value []byte)) {
	var header pageHeader
	if !decode(page, 0, &header) || (header.Flags != leafPage && (header.Flags != branchPage || header.Count == 0)) {
		s.fail("a page has the wrong type")
		return
	}
	for i := range uint64(header.Count) {
		at := pageHeaderSize + i*elementSize
		var leaf leafElement
		var branch branchElement
		switch {
		case header.Flags == leafPage && decode(page, at, &leaf):
			key, keyOK := part(page, at+uint64(leaf.Offset), leaf.KeySize)
			value, valueOK := part(page, at+uint64(leaf.Offset)+uint64(leaf.KeySize), leaf.ValueSize)
			if !order.next(key, false) || !keyOK || !valueOK {
				s.fail("a record is damaged")
			}
			if keyOK && valueOK {
				visit(leaf.Flags, key, value)
			}
		case header.Flags == branchPage && decode(page, at, &branch):
			if key, ok := part(page, at+uint64(branch.Offset), branch.KeySize); !order.next(key, true) || !ok {
				s.fail("an index of keys is damaged")
			}
			s.walk(s.page(branch.Child), order, visit)
		default:
			s.fail("a page is too short")
			return
		}
	}
}

// keyOrder checks that keys increase. A branch's key may be repeated by the first key below it.
type keyOrder struct {
	last       []byte
	lastBranch bool
}

func (o *keyOrder) next(key []byte, branch bool) bool {
	comparison := bytes.Compare(key, o.last)
	ok := comparison > 0 || (comparison == 0 && o.lastBranch)
	*o = keyOrder{key, branch}
	return ok
}

func (s *scanner) checkFreelist(pageID uint64) {
	if pageID == noFreelist {
		return
	}
	page := s.page(pageID)
	var header pageHeader
	ok := decode(page, 0, &header) && header.Flags == freelistPage
	at, count := uint64(pageHeaderSize), uint64(header.Count)
	if count == longFreelist {
		ok = ok && decode(page, at, &count)
		at += 8
	}
	for i := uint64(0); ok && i < count; i++ {
		var id uint64
		ok = decode(page, at+8*i, &id) && s.claim(id)
	}
	if !ok {
		s.fail("its list of free pages is damaged")
	}
}

func decode[T pageHeader | metaPage | branchElement | leafElement | uint64](data []byte, at uint64, into *T) bool {
	_, err := binary.Decode(data[min(at, uint64(len(data))):], binary.NativeEndian, into)
	return err == nil
}

func part(data []byte, at uint64, size uint32) ([]byte, bool) {
	if at+uint64(size) > uint64(len(data)) {
		return nil, false
	}
	return data[at : at+uint64(size)], true
}
