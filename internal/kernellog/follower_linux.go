package kernellog

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// pollInterval is how often a regular file is tried, since one cannot be waited on.
const pollInterval = 20 * time.Millisecond

// follower reads a regular file as it grows, is truncated or is replaced.
type follower struct {
	deadline time.Time
	closed   chan struct{}

	// mu keeps Close from missing a file that Read is just opening.
	mu     sync.Mutex
	file   *os.File
	offset int64
}

func newFollower(file *os.File) *follower { return &follower{file: file, closed: make(chan struct{})} }

func (f *follower) SetReadDeadline(deadline time.Time) error {
	f.deadline = deadline
	return nil
}

func (f *follower) Read(buffer []byte) (int, error) {
	for {
		pause := pollInterval
		if !f.deadline.IsZero() {
			// Half, so that there is one more look before the deadline.
			if pause = min(pause/2, time.Until(f.deadline)); pause <= 0 {
				return 0, os.ErrDeadlineExceeded
			}
		}
		if n, err := f.readNow(buffer); !errors.Is(err, io.EOF) {
			return n, err
		}
		select {
		case <-f.closed:
			return 0, os.ErrClosed
		case <-time.After(pause):
		}
	}
}

func (f *follower) readNow(buffer []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.file.Read(buffer)
	f.offset += int64(n)
	if !errors.Is(err, io.EOF) || !f.superseded() {
		return n, err
	}
	file, err := openFile(f.file.Name())
	if err != nil {
		return 0, err
	}
	_ = f.file.Close()
	f.file, f.offset = file, 0
	return 0, errStartedOver
}

// superseded is false while the path is missing, as it is for a moment during a rotation.
func (f *follower) superseded() bool {
	opened, openedErr := f.file.Stat()
	named, namedErr := os.Stat(f.file.Name())
	return openedErr == nil && namedErr == nil && named.Mode().IsRegular() &&
		(!os.SameFile(opened, named) || named.Size() < f.offset)
}

func (f *follower) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.closed)
	return f.file.Close()
}
