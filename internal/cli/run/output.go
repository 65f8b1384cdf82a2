package run

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
)

const (
	// pipeSize is the largest pipe buffer that an unprivileged process can set.
	pipeSize = 1 << 20
	// drainTimeout is how long the pipes may stay open after the command has exited, before another process takes them over.
	drainTimeout = 200 * time.Millisecond
)

var errNoPipe = errors.New("cannot create a pipe for its output")

// output copies the command's output to the tool's. Each start of the command has its own pipes,
// so that what a stopped command printed is never taken for progress of the next one.
type output struct {
	streams  []*stream
	messages *messages
	// match, if set, makes matching lines count in place of bytes. last holds the end of the output.
	match *regexp.Regexp
	last  lastBytes
	// copyingAllowed is closed by allowCopying. count is set before that.
	copyingAllowed chan struct{}
	allowCopying   func()
	count          func(bytes uint64)
	// activeWrites counts the writes in progress.
	activeWrites atomic.Int32
	// readerClosed is true once the reader of a destination has closed it.
	readerClosed atomic.Bool
}

type stream struct {
	destination *os.File
	failed      bool
	// pipe is the read end of the latest start's pipe, and copied is closed when that pipe has been copied.
	pipe   atomic.Pointer[os.File]
	copied chan struct{}
}

func newOutput(stdout, stderr *os.File, messages *messages) *output {
	o := &output{messages: messages, copyingAllowed: make(chan struct{}), count: func(uint64) {}, last: lastBytes{limit: evidence.OutputSize}}
	o.allowCopying = sync.OnceFunc(func() { close(o.copyingAllowed) })
	o.streams = []*stream{{destination: stdout, copied: o.copyingAllowed}}
	// Two pipes to one destination would change the order of the lines.
	if !sameFile(stdout, stderr) {
		o.streams = append(o.streams, &stream{destination: stderr, copied: o.copyingAllowed})
	}
	return o
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// open returns the write ends of new pipes, which the caller must close.
func (o *output) open() (stdout, stderr *os.File, err error) {
	for _, s := range o.streams {
		readEnd, writeEnd, err := os.Pipe()
		if err != nil {
			_ = stdout.Close() // It is nil for the first stream.
			return nil, nil, fmt.Errorf("%w: %w", errNoPipe, err)
		}
		s.limitWait()
		s.pipe.Store(readEnd)
		previous, copied := s.copied, make(chan struct{})
		s.copied = copied
		go func() {
			defer close(copied)
			<-previous
			o.copy(s, readEnd)
		}()
		stdout = cmp.Or(stdout, writeEnd)
		stderr = writeEnd
	}
	return stdout, stderr, nil
}

// blocked reports whether the command may be silent because its output is not being read.
func (o *output) blocked() bool { return o.readerClosed.Load() || o.activeWrites.Load() > 0 }

// startCopying copies the output in the background, and calls count with the progress in each read from the latest start.
func (o *output) startCopying(count func(bytes uint64)) {
	o.count = count
	o.allowCopying()
}

func (o *output) copy(s *stream, pipe *os.File) {
	// If the destination was closed, this gives the command the broken pipe that it would get without the tool.
	defer pipe.Close()
	buffer := make([]byte, pipeSize)
	lines := lineMatcher{pattern: o.match}
	for {
		n, err := pipe.Read(buffer)
		stillOpen := errors.Is(err, os.ErrDeadlineExceeded)
		if stillOpen {
			// If the destination was slow, the command's own output can still be in the pipe.
			n = readAvailable(pipe, buffer)
		}
		_, _ = o.last.Write(buffer[:n]) // It never fails.
		if count := lines.count(buffer[:n]); count > 0 && s.pipe.Load() == pipe {
			o.count(count)
		}
		if !o.write(s, buffer[:n]) {
			return
		}
		if stillOpen {
			copyAfterExit(pipe, s.destination)
		}
		if err != nil {
			return
		}
	}
}

// write reports whether the destination is still open.
func (o *output) write(s *stream, data []byte) bool {
	o.activeWrites.Add(1)
	defer o.activeWrites.Add(-1)
	for len(data) > 0 {
		n, err := s.destination.Write(data)
		data = data[n:]
		switch {
		case errors.Is(err, syscall.EAGAIN):
			// Another program that shares the descriptor has made it non-blocking.
			time.Sleep(time.Millisecond)
		case errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET):
			o.readerClosed.Store(true)
			return false
		case err != nil:
			// The pipe stays open: without the tool, a full disk would not cause SIGPIPE.
			if !s.failed {
				o.messages.printf("Cannot write the command's output, so some of it is lost: %v.", err)
			}
			s.failed = true
			return true
		}
	}
	return true
}

// limitWait ends the copying of the latest pipe soon, even if a background process keeps it open.
func (s *stream) limitWait() {
	pipe := s.pipe.Load()
	if pipe == nil {
		return
	}
	if err := pipe.SetReadDeadline(time.Now().Add(drainTimeout)); errors.Is(err, os.ErrNoDeadline) {
		time.AfterFunc(10*drainTimeout, func() { _ = pipe.Close() }) // Windows does not support deadlines on pipes.
	}
}

// drain returns when all of the command's output has been copied.
func (o *output) drain() {
	o.allowCopying()
	for _, s := range o.streams {
		s.limitWait()
	}
	for _, s := range o.streams {
		<-s.copied
	}
}

// lost reports, after drain, whether any output could not be written.
func (o *output) lost() bool {
	return slices.ContainsFunc(o.streams, func(s *stream) bool { return s.failed })
}
