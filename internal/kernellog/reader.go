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
)

const (
	// readSize holds any record of /dev/kmsg, which gives a whole one or none.
	readSize = 64 << 10
	// mostRefusals in a row tell a device that can never be read from a run of oversized records.
	mostRefusals = 100
)

// stream is the bytes of a log. Read waits for more until the deadline or Close.
type stream interface {
	io.ReadCloser
	SetReadDeadline(time.Time) error
}

// errStartedOver is a stream's word that what follows does not continue what came before.
var errStartedOver = errors.New("the log was truncated or replaced")

// backlog is what a log held when it was opened: so many bytes, or the records below a sequence number.
type backlog struct {
	bytes    int64
	sequence uint64
}

// Reader follows one kernel log.
type Reader struct {
	stream  stream
	close   func() error
	backlog backlog
	booted  time.Time

	lost atomic.Uint64
	// expected is the next sequence number, or 0 before the first record.
	expected uint64
	// gaps counts the reads since the last record that said that at least one was gone.
	gaps uint64
}

// Open opens /dev/kmsg, or a FIFO or regular file of its records, without
// waiting for a writer. The times of replayed records count from booted. The error wraps
// [os.ErrPermission], [os.ErrNotExist] or, off Linux, [errors.ErrUnsupported] where that is the cause.
func Open(path string, booted time.Time) (*Reader, error) {
	s, b, err := openStream(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kernel log: %w", err)
	}
	return newReader(s, b, booted), nil
}

func newReader(s stream, b backlog, booted time.Time) *Reader {
	return &Reader{stream: s, close: sync.OnceValue(s.Close), backlog: b, booted: booted}
}

// Close releases a reader that will not be run. After Run it does nothing.
func (r *Reader) Close() error { return r.close() }

// Lost returns how many records, of any kind, the kernel overwrote or would not
// hand over. It may be called while Run runs.
func (r *Reader) Lost() uint64 { return r.lost.Load() }

// Run calls handle with each message, from the oldest and on the caller's
// goroutine, until ctx ends, when it returns nil, or the log cannot be read.
// It closes the reader, and so can be called once.
func (r *Reader) Run(ctx context.Context, handle func(Message)) error {
	defer r.Close()
	defer context.AfterFunc(ctx, func() { _ = r.Close() })()
	messages := newAssembler(handle)
	defer messages.release()

	var lines splitter
	take := func(line []byte, start int64) {
		if ctx.Err() == nil {
			r.take(line, start, messages)
		}
	}
	buffer, refusals := make([]byte, readSize), 0
	for {
		n, err := r.read(buffer, messages.held.until)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			refusals = 0
			lines.feed(buffer[:n], take)
		case errors.Is(err, os.ErrDeadlineExceeded):
			messages.release()
		case errors.Is(err, errStartedOver):
			lines, r.backlog = splitter{}, backlog{}
		case errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.EINVAL) && refusals < mostRefusals:
			// Records were overwritten, or one did not fit. Either way the kernel has moved on to the next.
			refusals++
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

func (r *Reader) take(line []byte, start int64, messages *assembler) {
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
	m.Sequence, m.Replayed = rec.sequence, start < r.backlog.bytes || rec.sequence < r.backlog.sequence
	if m.Replayed {
		m.Time = r.booted.Add(rec.uptime)
	} else {
		m.Time = time.Now()
	}
	messages.add(m, rule, rec.uptime)
}

// countLost trusts a jump in the sequence only after the kernel has said that
// records are gone: a file may well hold a selection.
func (r *Reader) countLost(sequence uint64) {
	if r.gaps > 0 && r.expected > 0 && sequence > r.expected {
		r.gaps = sequence - r.expected
	}
	r.lost.Add(r.gaps)
	r.expected, r.gaps = sequence+1, 0
}
