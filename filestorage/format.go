package filestorage

import "encoding/binary"

// These constants and the structs below are bbolt's file format, version 2.
const (
	metaPages        = 2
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

// decode reads a value at an offset. It returns false if the data is too short.
func decode[T pageHeader | metaPage | branchElement | leafElement | uint64](data []byte, at uint64, into *T) bool {
	_, err := binary.Decode(data[min(at, uint64(len(data))):], binary.NativeEndian, into)
	return err == nil
}

// part returns false if the data is too short.
func part(data []byte, at uint64, size uint32) ([]byte, bool) {
	if at+uint64(size) > uint64(len(data)) {
		return nil, false
	}
	return data[at : at+uint64(size)], true
}
