package kernellog

import "bytes"

// longestLine is the most that any kernel puts in a record.
const longestLine = 8 << 10

// splitter cuts a stream into lines in fixed memory. Of a line that is too long
// it keeps the start, which is where a record says what happened.
type splitter struct {
	partial []byte
	// start is where in the stream the present line began, and next how much has been fed.
	start, next int64
}

// feed calls yield with each line that chunk completes, which is valid only during the call.
func (s *splitter) feed(chunk []byte, yield func(line []byte, start int64)) {
	for piece := range bytes.Lines(chunk) {
		s.next += int64(len(piece))
		piece, complete := bytes.CutSuffix(piece, []byte("\n"))
		s.partial = append(s.partial, piece[:min(len(piece), longestLine-len(s.partial))]...)
		if complete {
			yield(s.partial, s.start)
			s.partial, s.start = s.partial[:0], s.next
		}
	}
}
