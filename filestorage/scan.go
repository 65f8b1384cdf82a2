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
	"slices"

	"go.etcd.io/bbolt"
)

// scanner reads a bbolt file without trusting it. bbolt's own check crashes the process on some damage, and cannot
// read the records that follow a damaged page.
type scanner struct {
	file           io.ReaderAt
	size, pageSize uint64
	// used marks each page that has been read or is free.
	used []bool
	// damage is the first that was found.
	damage error
}

// scan calls visit for each record that can be read. It returns the first damage that it finds, or nil.
func scan(file io.ReaderAt, size int64, visit func(key, value []byte)) error {
	s := &scanner{file: file, size: uint64(size)}
	visited := false
	for _, meta := range s.metas() {
		s.begin(meta)
		s.readRoot(meta.Root, func(key, value []byte) {
			visited = true
			visit(key, value)
		})
		s.checkFreelist(meta.Freelist)
		// If a page at the top is damaged, the write before the last may still lead to the records.
		if visited || s.damage == nil {
			break
		}
	}
	return s.damage
}

// scanWritePages checks the pages that bbolt uses in every write without checking them: the meta pages and the list of
// free pages. It returns the first damage that it finds, or nil.
func scanWritePages(file io.ReaderAt, size int64) error {
	s := &scanner{file: file, size: uint64(size)}
	if metas := s.metas(); len(metas) > 0 {
		s.begin(metas[0])
		s.checkFreelist(metas[0].Freelist)
	}
	return s.damage
}

// begin prepares to read the file as one write left it.
func (s *scanner) begin(meta metaPage) {
	s.pageSize = uint64(meta.PageSize)
	s.used = make([]bool, min(meta.Pages, s.size/s.pageSize))
	if uint64(len(s.used)) < meta.Pages {
		s.fail("it is truncated")
	}
}

func (s *scanner) fail(damage string) {
	if s.damage == nil {
		s.damage = errors.New(damage)
	}
}

// metas returns those of the two meta pages that are undamaged, the newer first. Each describes one write.
func (s *scanner) metas() []metaPage {
	var metas []metaPage
	first, ok := s.meta(0)
	if ok {
		metas = append(metas, first)
	}
	if second, ok := s.meta(cmp.Or(int64(first.PageSize), int64(os.Getpagesize()))); ok {
		metas = append(metas, second)
	}
	if len(metas) < metaPages {
		s.fail("its first pages are damaged, or it is not a bbolt file")
	}
	slices.SortFunc(metas, func(a, b metaPage) int { return cmp.Compare(b.Transaction, a.Transaction) })
	return metas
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

// readRoot reads the list of buckets, which must have only the bucket of the records.
func (s *scanner) readRoot(pageID uint64, visit func(key, value []byte)) {
	found := false
	s.walk(s.page(pageID), &keyOrder{}, func(flags uint32, key, value []byte) {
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
