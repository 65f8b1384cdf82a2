package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"unique"

	"github.com/klauspost/compress/s2"
)

const (
	// blockLength is the length of its records, before compression, from which a block is full.
	blockLength = 64 << 10
	// maxBlockLength limits the memory that a damaged block can take.
	maxBlockLength = 16 << 20
	// A record's size is 1, and 1 more for each bytesPerSize bytes.
	bytesPerSize = 1024
)

var errDamaged = errors.New("a block of events is damaged or missing")

// record is one event. It is stored as its number, its time, the lengths of source and json, and then those two.
type record struct {
	// number increases with each event. at is when the event happened, in microseconds since 1970.
	number, at   int64
	source, json []byte
}

const recordHeaderLength = 24

func (r *record) length() int { return recordHeaderLength + len(r.source) + len(r.json) }
func (r *record) size() int   { return 1 + r.length()/bytesPerSize }

func (r *record) appendTo(to []byte) []byte {
	to = binary.LittleEndian.AppendUint64(to, uint64(r.number))
	to = binary.LittleEndian.AppendUint64(to, uint64(r.at))
	to = binary.LittleEndian.AppendUint32(to, uint32(len(r.source)))
	to = binary.LittleEndian.AppendUint32(to, uint32(len(r.json)))
	to = append(to, r.source...)
	return append(to, r.json...)
}

// decoder decodes blocks. The records of a block are valid until it decodes the next.
type decoder struct {
	buffer  []byte
	records []record
}

func (d *decoder) decode(compressed []byte) ([]record, error) {
	length, err := s2.DecodedLen(compressed)
	if err != nil || length == 0 || length > maxBlockLength {
		return nil, errDamaged
	}
	d.buffer = slices.Grow(d.buffer[:0], length)
	rest, err := s2.Decode(d.buffer, compressed)
	d.records = d.records[:0]
	for err == nil && len(rest) >= recordHeaderLength {
		sourceEnd := recordHeaderLength + int64(binary.LittleEndian.Uint32(rest[16:]))
		end := sourceEnd + int64(binary.LittleEndian.Uint32(rest[20:]))
		if end > int64(len(rest)) {
			break
		}
		d.records = append(d.records, record{
			number: int64(binary.LittleEndian.Uint64(rest)), at: int64(binary.LittleEndian.Uint64(rest[8:])),
			source: rest[recordHeaderLength:sourceEnd], json: rest[sourceEnd:end],
		})
		rest = rest[end:]
	}
	if err != nil || len(rest) > 0 {
		return nil, errDamaged
	}
	return d.records, nil
}

// block describes some consecutive records, so that most queries and writes need not read them.
type block struct {
	// compressed holds the records. It is nil if they are in storage, in the slot with that number.
	compressed []byte
	slot       int

	firstNumber, lastNumber int64
	earliest, latest        int64
	length, size            int
	sources                 []sourceUsage
}

// sourceUsage is what one source has in a block.
type sourceUsage struct {
	source      unique.Handle[string]
	count, size int32
}

// describe returns the block of one or more records, without the records.
func describe(records []record) *block {
	b := &block{firstNumber: records[0].number, earliest: records[0].at, latest: records[0].at}
	positions := map[string]int{}
	for _, r := range records {
		b.lastNumber = r.number
		b.earliest = min(b.earliest, r.at)
		b.latest = max(b.latest, r.at)
		b.length += r.length()
		b.size += r.size()
		i, known := positions[string(r.source)]
		if !known {
			i = len(b.sources)
			b.sources = append(b.sources, sourceUsage{source: unique.Make(string(r.source))})
			positions[b.sources[i].source.Value()] = i
		}
		b.sources[i].count++
		b.sources[i].size += int32(r.size())
	}
	// This frees the unused capacity.
	b.sources = slices.Clone(b.sources)
	return b
}

// pack puts records into blocks, all of which are full except the last.
func pack(records []record) []*block {
	var blocks []*block
	var encoded []byte
	first := 0
	for i := range records {
		encoded = records[i].appendTo(encoded)
		if len(encoded) >= blockLength || i == len(records)-1 {
			b := describe(records[first : i+1])
			b.compressed = bytes.Clone(s2.Encode(nil, encoded))
			blocks = append(blocks, b)
			encoded = encoded[:0]
			first = i + 1
		}
	}
	return blocks
}
