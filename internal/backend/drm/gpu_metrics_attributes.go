package drm

import (
	"encoding/binary"
	"slices"
)

// attributesVersion is the version of gpu_metrics that has no fixed layout. After the header and a count, it is
// a packed series of attributes. Each is a 64-bit description, followed by its values.
var attributesVersion = metricsVersion{1, 9}

// These ids are from the kernel's enum amdgpu_metrics_attr_id. The ids of instinctCounters are consecutive.
const (
	firstCounterID = 10
	linkStatesID   = 32
)

// readAttributes returns the values of instinctCounters, and the state of each XGMI link.
func readAttributes(table []byte) (counters, links []uint64) {
	const firstOffset, descriptionSize, lastType = 8, 8, 7
	counters = slices.Repeat([]uint64{noValue}, len(instinctCounters))
	for offset := firstOffset; offset+descriptionSize <= len(table); {
		description := binary.LittleEndian.Uint64(table[offset:])
		count := int(description & 0x3ff)
		id := int(description >> 10 & 0x3ff)
		valueType := description >> 20 & 0xf
		if valueType > lastType {
			break
		}
		// The types are pairs of an unsigned and a signed integer, of 1, 2, 4 and 8 bytes.
		size := 1 << (valueType / 2)
		offset += descriptionSize
		if id == linkStatesID {
			links = readValues(table, offset, size, count)
		} else if i := id - firstCounterID; i >= 0 && i < len(counters) && count == 1 {
			copy(counters[i:], readValues(table, offset, size, 1))
		}
		offset += size * count
	}
	return counters, links
}
