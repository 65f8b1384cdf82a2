package run

import (
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// pipeSize is the largest pipe buffer that an unprivileged process can set.
	pipeSize = 1 << 20
	// drainTimeout is how long background processes can still write after the command has exited.
	drainTimeout = 200 * time.Millisecond
)

// output copies the command's output to the tool's. The same pipes are used after a restart.
type output struct {
	streams  []*stream
	messages *messages
	copying  sync.WaitGroup
	// activeWrites counts the writes in progress.
	activeWrites atomic.Int32
	// readerClosed is true once the reader of a destination has closed it.
	readerClosed atomic.Bool
}

type stream struct {
	// The command writes to writeEnd. The data is read from readEnd and written to destination.
	writeEnd, readEnd, destination *os.File
	failed                         bool
}

func newOutput(stdout, stderr *os.File, messages *messages) (*output, error) {
	o := &output{messages: messages}
	destinations := []*os.File{stdout, stderr}
	if sameFile(stdout, stderr) {
		// Two pipes to one destination would change the order of the lines.
		destinations = destinations[:1]
	}
	for _, destination := range destinations {
		readEnd, writeEnd, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		o.streams = append(o.streams, &stream{writeEnd: writeEnd, readEnd: readEnd, destination: destination})
	}
	return o, nil
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (o *output) writeEnds() (stdout, stderr *os.File) {
	return o.streams[0].writeEnd, o.streams[len(o.streams)-1].writeEnd
}

// blocked reports whether the command may be silent because its output is not being read.
func (o *output) blocked() bool { return o.readerClosed.Load() || o.activeWrites.Load() > 0 }

// startCopying copies the output in the background, and calls count with the size of each read.
func (o *output) startCopying(count func(bytes uint64)) {
	for _, s := range o.streams {
		o.copying.Go(func() {
			// If the destination was closed, this gives the command the broken pipe that it would get without the tool.
			defer s.readEnd.Close()
			buffer := make([]byte, pipeSize)
			for {
				n, err := s.readEnd.Read(buffer)
				if errors.Is(err, os.ErrDeadlineExceeded) {
					// If the destination was slow, the command's own output can still be in the pipe.
					n = readAvailable(s.readEnd, buffer)
				}
				if n > 0 {
					count(uint64(n))
				}
				open := o.write(s, buffer[:n])
				if !open || err != nil {
					return
				}
			}
		})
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

// drain returns when all of the command's output has been copied, even if a background process keeps the pipes open.
func (o *output) drain() {
	for _, s := range o.streams {
		_ = s.writeEnd.Close()
		if err := s.readEnd.SetReadDeadline(time.Now().Add(drainTimeout)); err != nil {
			time.AfterFunc(10*drainTimeout, func() { _ = s.readEnd.Close() }) // Windows does not support deadlines on pipes.
		}
	}
	o.copying.Wait()
}

// lost reports, after drain, whether any output could not be written.
func (o *output) lost() bool {
	return slices.ContainsFunc(o.streams, func(s *stream) bool { return s.failed })
}
