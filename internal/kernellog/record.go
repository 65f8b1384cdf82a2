package kernellog

import (
	"bytes"
	"math"
	"time"
)

// record is a line of the form "priority,sequence,microseconds,flags;text".
type record struct {
	// fromKernel is true for facility 0, which user space cannot write.
	fromKernel bool
	sequence   uint64
	uptime     time.Duration
	text       []byte
}

// parseRecord parses one line. It returns false for continuation lines, which start with a space.
func parseRecord(line []byte) (record, bool) {
	header, text, ok := bytes.Cut(line, []byte(";"))
	if !ok {
		return record{}, false
	}
	var numbers [3]uint64
	for i := range numbers {
		var field []byte
		field, header, _ = bytes.Cut(header, []byte(","))
		numbers[i], ok = parseDecimal(field)
		if !ok {
			return record{}, false
		}
	}
	priority, sequence, microseconds := numbers[0], numbers[1], numbers[2]
	if microseconds > math.MaxInt64/uint64(time.Microsecond) {
		return record{}, false
	}
	const levelBits = 3
	return record{
		fromKernel: priority>>levelBits == 0,
		sequence:   sequence,
		uptime:     time.Duration(microseconds) * time.Microsecond,
		text:       text,
	}, true
}
