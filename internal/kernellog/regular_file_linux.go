package kernellog

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// filePollInterval is how often a regular file is checked for new data. The runtime's poller does not support regular files.
const filePollInterval = 20 * time.Millisecond

// regularFile is a stream that follows a file when it grows, is truncated or is replaced.
type regularFile struct {
	deadline time.Time
	closed   chan struct{}

	// mu ensures that Close also closes a file that Read is reopening at the same time.
	mu     sync.Mutex
	file   *os.File
	offset int64
}

func newRegularFile(file *os.File) *regularFile {
	return &regularFile{file: file, closed: make(chan struct{})}
}

func (f *regularFile) SetReadDeadline(deadline time.Time) error {
	f.deadline = deadline
	return nil
}

func (f *regularFile) Read(buffer []byte) (int, error) {
	for {
		pause := filePollInterval
		if !f.deadline.IsZero() {
			// Halve the pause, so that there is one more poll before the deadline.
			pause = min(pause/2, time.Until(f.deadline))
			if pause <= 0 {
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

func (f *regularFile) readNow(buffer []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.file.Read(buffer)
	f.offset += int64(n)
	if !errors.Is(err, io.EOF) || !f.truncatedOrReplaced() {
		return n, err
	}
	file, err := openFile(f.file.Name())
	if err != nil {
		return 0, err
	}
	_ = f.file.Close()
	f.file = file
	f.offset = 0
	return 0, errLogReplaced
}

// truncatedOrReplaced reports whether the file must be reopened. It returns false while the path is missing, which happens briefly
// during log rotation.
func (f *regularFile) truncatedOrReplaced() bool {
	opened, openedErr := f.file.Stat()
	named, namedErr := os.Stat(f.file.Name())
	return openedErr == nil && namedErr == nil && named.Mode().IsRegular() &&
		(!os.SameFile(opened, named) || named.Size() < f.offset)
}

func (f *regularFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.closed)
	return f.file.Close()
}
