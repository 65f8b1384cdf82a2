package run

import (
	"bytes"
	"regexp"
)

// maxLineSize is where a longer line is cut for matching.
const maxLineSize = 64 << 10

// lineMatcher counts the lines of one stream that match. A carriage return also ends a line, because progress bars use it.
type lineMatcher struct {
	pattern    *regexp.Regexp
	unfinished []byte
}

// count takes the next part of the stream. With no pattern, it counts the bytes.
func (m *lineMatcher) count(data []byte) (count uint64) {
	if m.pattern == nil {
		return uint64(len(data))
	}
	for {
		end := bytes.IndexAny(data, "\r\n")
		if end < 0 && len(m.unfinished)+len(data) < maxLineSize {
			m.unfinished = append(m.unfinished, data...)
			return count
		}
		if end < 0 {
			end = len(data)
		}
		m.unfinished = append(m.unfinished, data[:end]...)
		if len(m.unfinished) > 0 && m.pattern.Match(m.unfinished) {
			count++
		}
		m.unfinished = m.unfinished[:0]
		data = data[min(end+1, len(data)):]
	}
}
