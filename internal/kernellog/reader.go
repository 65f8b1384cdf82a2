package kernellog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

const (
	// readSize is large enough for any record. A read of /dev/kmsg returns a whole record or fails.
	readSize = 64 << 10
	// maxFailedReads is the number of consecutive failed reads after which the device counts as unreadable. Fewer can be caused by
	// a series of oversized records.
	maxFailedReads = 100
	// maxKeptLine is the length of a line that an error keeps. Current kernels log no longer lines.
	maxKeptLine = 1024
)

// stream is the content of a log. Read blocks until there is data, the deadline passes or the stream is closed.
type stream interface {
	io.ReadCloser
	SetReadDeadline(time.Time) error
}

// errLogReplaced is returned by a stream when the next data does not continue the previous data.
var errLogReplaced = errors.New("the log was truncated or replaced")

// backlog marks the records that existed when the log was opened: by their size in bytes, or by the next sequence number.
type backlog struct {
	bytes    int64
	sequence uint64
}

// Reader follows one kernel log.
type Reader struct {
	stream   stream
	close    func() error
	backlog  backlog
	bootTime time.Time
	// onEnd gets the next sequence number when the backlog has been handled, and again when Run returns
	// after that.
	onEnd func(next uint64)
	// onlyCard is [Sink.OnlyCard].
	onlyCard func(vendor string) string

	lost atomic.Uint64
	// nextSequence is the expected sequence number, or 0 before the first record.
	nextSequence uint64
	// gaps counts the failed reads since the last record. Each means that at least one record was lost.
	gaps uint64
}

// Open opens /dev/kmsg, or a FIFO or regular file with records in the same format. It does not wait for a writer. The timestamps
// of replayed records are relative to bootTime. Where that is the cause, the error wraps [os.ErrPermission], [os.ErrNotExist] or,
// on systems other than Linux, [errors.ErrUnsupported].
func Open(path string, bootTime time.Time) (*Reader, error) {
	s, b, err := openStream(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kernel log: %w", err)
	}
	return newReader(s, b, bootTime), nil
}

func newReader(s stream, b backlog, bootTime time.Time) *Reader {
	return &Reader{
		stream: s, close: sync.OnceValue(s.Close), backlog: b, bootTime: bootTime,
		onEnd: func(uint64) {}, onlyCard: func(string) string { return "" },
	}
}

// Close releases a reader that will not be run. After Run it does nothing.
func (r *Reader) Close() error { return r.close() }

// Lost returns the number of records, of any kind, that the kernel overwrote or refused to return. It is safe to call during Run.
func (r *Reader) Lost() uint64 { return r.lost.Load() }

// Run calls handle with each message, oldest first, on the caller's goroutine. It returns nil when ctx is done, and an error if
// the log cannot be read. It closes the reader, so it can be called only once.
func (r *Reader) Run(ctx context.Context, handle func(Message)) error {
	defer r.Close()
	defer context.AfterFunc(ctx, func() { _ = r.Close() })()
	messages := newAssembler(newLocator(r.onlyCard, newLastingFaults(handle).add))
	pastBacklog := false
	defer func() {
		messages.flush()
		if pastBacklog {
			r.onEnd(r.nextSequence)
		}
	}()

	var lines lineSplitter
	handleLine := func(line []byte, start int64) {
		if ctx.Err() == nil {
			r.handleLine(line, start, messages)
		}
	}
	buffer := make([]byte, readSize)
	failedReads := 0
	var bytesRead int64
	for {
		readBacklog := bytesRead >= r.backlog.bytes && r.nextSequence >= r.backlog.sequence
		if !pastBacklog && readBacklog && messages.deadline().IsZero() && ctx.Err() == nil {
			pastBacklog = true
			r.onEnd(r.nextSequence)
		}
		n, err := r.read(buffer, messages.deadline())
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			failedReads = 0
			bytesRead += int64(n)
			lines.feed(buffer[:n], handleLine)
		case errors.Is(err, os.ErrDeadlineExceeded):
			messages.timeOut()
		case errors.Is(err, errLogReplaced):
			lines = lineSplitter{}
			r.backlog = backlog{}
		case errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.EINVAL) && failedReads < maxFailedReads:
			// Records were overwritten, or a record was too large. In both cases the kernel has advanced to the next record.
			failedReads++
			r.gaps++
		default:
			return fmt.Errorf("cannot read the kernel log: %w", err)
		}
	}
}

func (r *Reader) read(buffer []byte, deadline time.Time) (int, error) {
	if err := r.stream.SetReadDeadline(deadline); err != nil {
		return 0, err
	}
	return r.stream.Read(buffer)
}

func (r *Reader) handleLine(line []byte, start int64, messages *assembler) {
	rec, ok := parseRecord(line)
	if !ok {
		return
	}
	r.countLost(rec.sequence)
	if !rec.fromKernel {
		return
	}
	m, rule := parse(rec.text)
	if rule == nil {
		return
	}
	m.Sequence = rec.sequence
	m.Line = printable.Text(string(rec.text[:min(len(rec.text), maxKeptLine)]))
	m.uptime = rec.uptime
	m.Replayed = start < r.backlog.bytes || rec.sequence < r.backlog.sequence
	if m.Replayed {
		m.Time = r.bootTime.Add(rec.uptime)
	} else {
		m.Time = time.Now()
	}
	messages.add(m, rule)
}

// countLost counts a jump in the sequence as lost records only after a failed read, because a file may contain only some of the
// records.
func (r *Reader) countLost(sequence uint64) {
	if r.gaps > 0 && r.nextSequence > 0 && sequence > r.nextSequence {
		r.gaps = sequence - r.nextSequence
	}
	r.lost.Add(r.gaps)
	r.nextSequence = sequence + 1
	r.gaps = 0
}
