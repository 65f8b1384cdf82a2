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
	// pipeSize is the most that a pipe holds, without privilege.
	pipeSize = 1 << 20
	// linger is how long what the command left running has for its last words.
	linger = 200 * time.Millisecond
)

// output carries the command's output to ours. Its pipes last through restarts.
type output struct {
	streams []*stream
	notes   *notes
	passing sync.WaitGroup
	// writing counts the writes under way.
	writing atomic.Int32
	// cut is true once the reader of a stream has gone.
	cut atomic.Bool
}

type stream struct {
	// The command writes to in, which is read from out and passed on to next.
	in, out, next *os.File
	failed        bool
}

func newOutput(stdout, stderr *os.File, notes *notes) (*output, error) {
	o, destinations := &output{notes: notes}, []*os.File{stdout, stderr}
	if sameFile(stdout, stderr) {
		// Two pipes to one place would lose the order of their lines.
		destinations = destinations[:1]
	}
	for _, next := range destinations {
		out, in, err := os.Pipe()
		if err != nil {
			return o, err
		}
		o.streams = append(o.streams, &stream{in: in, out: out, next: next})
	}
	return o, nil
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (o *output) ends() (stdout, stderr *os.File) {
	return o.streams[0].in, o.streams[len(o.streams)-1].in
}

// pass begins to pass the output on, and tells count of the bytes.
func (o *output) pass(count func(uint64)) {
	for _, s := range o.streams {
		o.passing.Go(func() {
			// If our reader has gone, this gives the command the broken pipe that it would have had.
			defer s.out.Close()
			buffer := make([]byte, pipeSize)
			for {
				n, err := s.out.Read(buffer)
				if errors.Is(err, os.ErrDeadlineExceeded) {
					// Our reader may have been so slow that the command's own output is still there.
					n = readWaiting(s.out, buffer)
				}
				if n > 0 {
					count(uint64(n))
				}
				if !o.write(s, buffer[:n]) || err != nil {
					return
				}
			}
		})
	}
}

// write reports whether there is still a reader.
func (o *output) write(s *stream, data []byte) bool {
	o.writing.Add(1)
	defer o.writing.Add(-1)
	for len(data) > 0 {
		n, err := s.next.Write(data)
		switch data = data[n:]; {
		case errors.Is(err, syscall.EAGAIN):
			// Another program that shares the descriptor has made it one that does not block.
			time.Sleep(time.Millisecond)
		case errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET):
			o.cut.Store(true)
			return false
		case err != nil:
			// A full disk is no reason to end the command with a signal that it would not have had.
			if !s.failed {
				o.notes.add("Some of its output is lost: %v.", err)
			}
			s.failed = true
			return true
		}
	}
	return true
}

// drain returns once all that the command wrote has been passed on, even if something that it left behind still has the pipes.
func (o *output) drain() {
	for _, s := range o.streams {
		_ = s.in.Close()
		if s.out.SetReadDeadline(time.Now().Add(linger)) != nil {
			time.AfterFunc(10*linger, func() { _ = s.out.Close() }) // A pipe has no deadline on Windows.
		}
	}
	o.passing.Wait()
}

// lost reports, after drain, whether any output could not be written.
func (o *output) lost() bool {
	return slices.ContainsFunc(o.streams, func(s *stream) bool { return s.failed })
}
