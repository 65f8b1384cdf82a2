package kernellog

import "bytes"

// maxLineLength is the largest record size of any kernel version.
const maxLineLength = 8 << 10

// lineSplitter splits a stream into lines in constant memory. It truncates a line that is too long, because the start of a record
// identifies the error.
type lineSplitter struct {
	partial []byte
	// start is the stream offset of the current line, and next is the offset of the next byte.
	start, next int64
}

// feed calls yield with each line that chunk completes. The line is valid only during the call.
func (s *lineSplitter) feed(chunk []byte, yield func(line []byte, start int64)) {
	for piece := range bytes.Lines(chunk) {
		s.next += int64(len(piece))
		piece, complete := bytes.CutSuffix(piece, []byte("\n"))
		s.partial = append(s.partial, piece[:min(len(piece), maxLineLength-len(s.partial))]...)
		if complete {
			yield(s.partial, s.start)
			s.partial = s.partial[:0]
			s.start = s.next
		}
	}
}
